DROP INDEX statuses_finished, charges_by_age, idempotency_keys_by_age;
