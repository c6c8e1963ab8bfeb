CREATE FUNCTION check_folios() RETURNS trigger
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
BEGIN
    IF EXISTS (
        SELECT FROM (
            SELECT journal, min(through) AS low, max(through) AS high, count(*)
            FROM added GROUP BY journal
        ) run
        WHERE count <> (SELECT count(*) FROM folio WHERE journal = run.journal AND through >= low)
            OR (SELECT position FROM record WHERE journal = run.journal AND sequence = high) IS NULL
    ) THEN
        RAISE integrity_constraint_violation
        USING MESSAGE = 'folios follow their events, and come in order';
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER folio_comes_next AFTER INSERT ON folio REFERENCING NEW TABLE AS added
FOR EACH STATEMENT EXECUTE FUNCTION check_folios();
