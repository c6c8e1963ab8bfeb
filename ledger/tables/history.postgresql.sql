-- These triggers run once a statement, over all its rows. Their plans are kept for the session, so
-- they must not be the plans that suit a book while it is still small.

CREATE FUNCTION check_records() RETURNS trigger
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
BEGIN
    IF (SELECT closed FROM claimbook WHERE id = 1) IS NOT NULL THEN
        RAISE integrity_constraint_violation USING MESSAGE = 'the book is closed';
    END IF;
    IF EXISTS (
        SELECT FROM (SELECT min(position) AS low, max(position) AS high, count(*) FROM added) run
        WHERE high - low + 1 <> count
            OR low - 1 <> coalesce((SELECT max(position) FROM record WHERE position < low), 0)
    ) THEN
        RAISE integrity_constraint_violation USING MESSAGE = 'a record takes the next position';
    END IF;
    IF EXISTS (
        SELECT FROM (
            SELECT journal, min(sequence) AS low, max(sequence) AS high, count(*)
            FROM added WHERE journal IS NOT NULL GROUP BY journal
        ) run
        WHERE high - low + 1 <> count OR low - 1 <> coalesce(
            (SELECT max(sequence) FROM record WHERE journal = run.journal AND sequence < low), 0
        )
    ) THEN
        RAISE integrity_constraint_violation
        USING MESSAGE = 'a coordinate is applied once, and in order';
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER record_comes_next AFTER INSERT ON record REFERENCING NEW TABLE AS added
FOR EACH STATEMENT EXECUTE FUNCTION check_records();

CREATE FUNCTION apply_movements() RETURNS trigger
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    first bigint;
    last bigint;
    movements bigint;
    lowest numeric;
BEGIN
    SELECT min(position * 256 + leg), max(position), count(*) INTO first, last, movements FROM added;
    IF movements <> (
        SELECT count(*) FROM movement WHERE (position, leg) >= (first / 256, first % 256)
    ) THEN
        RAISE integrity_constraint_violation
        USING MESSAGE = 'a movement cannot be slipped into the past';
    END IF;
    IF EXISTS (
        SELECT position, fund FROM added
        EXCEPT SELECT position, fund FROM record WHERE position BETWEEN first / 256 AND last
    ) OR EXISTS (
        SELECT FROM (SELECT DISTINCT fund FROM added) named
        WHERE (SELECT id FROM fund WHERE id = named.fund) IS NULL
    ) THEN
        RAISE integrity_constraint_violation
        USING MESSAGE = 'a movement stays within the fund of its record';
    END IF;

    WITH entries AS (
        SELECT fund, name, position * 256 + leg AS place,
            CASE WHEN credit = (name = 'boundary') THEN -amount ELSE amount END AS change
        FROM added, LATERAL (VALUES (source, false), (target, true)) AS side (name, credit)
    ), running AS (
        SELECT *, sum(change) OVER (PARTITION BY fund, name ORDER BY place ROWS UNBOUNDED PRECEDING)
        FROM entries
    ), net AS (
        SELECT fund, name, sum(change) AS total, min(sum) AS dip, max(place) AS place
        FROM running GROUP BY fund, name
    ), balances AS (
        INSERT INTO account SELECT fund, name, total, place FROM net
        ON CONFLICT (fund, name)
        DO UPDATE SET balance = account.balance + excluded.balance, applied = excluded.applied
        RETURNING fund, name, balance
    )
    SELECT min(low_point) INTO lowest FROM (
        -- Each account's lowest point on the way: its balance, less the change, plus the dip.
        SELECT sum(part) AS low_point FROM (
            SELECT fund, name, balance AS part FROM balances
            UNION ALL SELECT fund, name, dip - total FROM net
        ) parts GROUP BY fund, name
    ) accounts;
    IF lowest < 0 THEN
        RAISE integrity_constraint_violation USING MESSAGE = 'no account may be overdrawn';
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER movement_is_applied AFTER INSERT ON movement REFERENCING NEW TABLE AS added
FOR EACH STATEMENT EXECUTE FUNCTION apply_movements();

ALTER TABLE account ADD CONSTRAINT "no balance may pass 36 digits" CHECK (balance < 1e36);

CREATE TRIGGER account_changes_by_movement BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON account
FOR EACH STATEMENT WHEN (pg_trigger_depth() = 0)
EXECUTE FUNCTION refuse('a balance follows from its movements alone');
