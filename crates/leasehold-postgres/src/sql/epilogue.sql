-- Not in a table, since dumps and replication can carry rows without functions, and the reverse.
COMMENT ON FUNCTION leasehold.enter(text) IS 'leasehold revision 4';

