-- Runs each time the testbed's MariaDB starts.
CREATE USER IF NOT EXISTS 'fairsteer_testbed'@'$mariadb_clients' IDENTIFIED BY '$password';
GRANT ALL ON fairsteer_testbed.* TO 'fairsteer_testbed'@'$mariadb_clients';
