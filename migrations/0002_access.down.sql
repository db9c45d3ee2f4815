DROP TABLE templates, tokens, admins, members;
