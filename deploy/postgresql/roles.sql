-- Makes the database and its roles. Run it once, as a superuser: psql -v ON_ERROR_STOP=1 -f roles.sql
-- It sets no password: use peer authentication, or psql's \password ROLE. See docs/privileges.md.
CREATE ROLE fairsteer_owner LOGIN;
CREATE ROLE fairsteer LOGIN;
CREATE ROLE fairsteer_read;
CREATE ROLE fairsteer_web LOGIN IN ROLE fairsteer_read;
CREATE DATABASE fairsteer OWNER fairsteer_owner ENCODING 'UTF8' TEMPLATE template0;

\connect fairsteer
REVOKE ALL ON DATABASE fairsteer FROM PUBLIC;
REVOKE ALL ON SCHEMA public FROM PUBLIC;
ALTER SCHEMA public OWNER TO fairsteer_owner;
GRANT CONNECT ON DATABASE fairsteer TO fairsteer, fairsteer_read;
-- Many records at once go through a temporary table.
GRANT TEMPORARY ON DATABASE fairsteer TO fairsteer;
GRANT USAGE ON SCHEMA public TO fairsteer, fairsteer_read;

-- These reach the tables of every later migration too.
ALTER DEFAULT PRIVILEGES FOR ROLE fairsteer_owner GRANT SELECT, INSERT, UPDATE, DELETE ON TABLES TO fairsteer;
ALTER DEFAULT PRIVILEGES FOR ROLE fairsteer_owner GRANT USAGE ON SEQUENCES TO fairsteer;
ALTER DEFAULT PRIVILEGES FOR ROLE fairsteer_owner GRANT SELECT ON TABLES TO fairsteer_read;
