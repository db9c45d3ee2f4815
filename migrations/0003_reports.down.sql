DROP TABLE pool_samples, purchases;
