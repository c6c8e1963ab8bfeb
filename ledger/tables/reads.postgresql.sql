CREATE FUNCTION keep_stakes() RETURNS trigger
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
BEGIN
    IF TG_OP = 'UPDATE' THEN
        DELETE FROM stake WHERE position = ANY(ARRAY(SELECT position FROM changed));
    END IF;
    INSERT INTO stake
    SELECT position, (SELECT substr(id, 1, 42) FROM deposit WHERE fund = changed.fund),
        (state = 'decided')::int, due
    FROM changed WHERE due IS NOT NULL;
    RETURN NULL;
END $$;

CREATE TRIGGER stake_opens AFTER INSERT ON allocation REFERENCING NEW TABLE AS changed
FOR EACH STATEMENT EXECUTE FUNCTION keep_stakes();

CREATE TRIGGER stake_moves_on AFTER UPDATE ON allocation REFERENCING NEW TABLE AS changed
FOR EACH STATEMENT EXECUTE FUNCTION keep_stakes();
