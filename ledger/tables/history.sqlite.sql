-- One look at the latest record clears the event that follows it in the same journal.
CREATE TRIGGER record_comes_next BEFORE INSERT ON record
WHEN (SELECT closed FROM claimbook) IS NOT NULL OR (NEW.position, NEW.journal, NEW.sequence)
    IS NOT (SELECT position + 1, journal, sequence + 1 FROM record ORDER BY position DESC LIMIT 1)
BEGIN
    SELECT CASE
        WHEN (SELECT closed FROM claimbook) IS NOT NULL
            THEN RAISE(ABORT, 'the book is closed')
        WHEN NEW.position IS NOT coalesce((SELECT max(position) FROM record), 0) + 1
            THEN RAISE(ABORT, 'a record takes the next position')
        WHEN NEW.sequence <> coalesce(
            (SELECT max(sequence) FROM record WHERE journal = NEW.journal), 0
        ) + 1
            THEN RAISE(ABORT, 'a coordinate is applied once, and in order')
    END;
END;

CREATE TRIGGER movement_comes_next BEFORE INSERT ON movement BEGIN
    SELECT CASE
        WHEN EXISTS (SELECT 1 FROM movement WHERE (position, leg) >= (NEW.position, NEW.leg))
            THEN RAISE(ABORT, 'a movement cannot be slipped into the past')
        WHEN NEW.fund IS NOT (SELECT fund FROM record WHERE position = NEW.position)
            THEN RAISE(ABORT, 'a movement stays within the fund of its record')
    END;
END;

CREATE TRIGGER movement_opens_target BEFORE INSERT ON movement
WHEN NOT EXISTS (SELECT 1 FROM account WHERE fund = NEW.fund AND name = NEW.target) BEGIN
    INSERT INTO account VALUES (NEW.fund, NEW.target, '0', 0);
END;

CREATE TRIGGER movement_opens_boundary BEFORE INSERT ON movement
WHEN NEW.source = 'boundary' BEGIN
    SELECT RAISE(ABORT, 'a movement stays within the fund of its record')
    WHERE NOT EXISTS (SELECT 1 FROM fund WHERE id = NEW.fund);
    INSERT INTO account SELECT NEW.fund, 'boundary', '0', 0
    WHERE NOT EXISTS (SELECT 1 FROM account WHERE fund = NEW.fund AND name = 'boundary');
END;

CREATE TRIGGER movement_is_applied AFTER INSERT ON movement BEGIN
    INSERT INTO adjustment VALUES (
        NEW.fund, NEW.source, iif(NEW.source = 'boundary', 1, -1), NEW.amount,
        NEW.position * 256 + NEW.leg
    );
    INSERT INTO adjustment VALUES (
        NEW.fund, NEW.target, iif(NEW.target = 'boundary', -1, 1), NEW.amount,
        NEW.position * 256 + NEW.leg
    );
END;

-- A view that holds nothing, and whose trigger serves as a procedure. SQLite's integers end at
-- 2^63, so a long balance is added up in two halves of 18 digits. `low` is raised by 10^18
-- beforehand, which makes its carry 0, 1 or 2 and never negative.
CREATE VIEW adjustment (fund, name, sign, amount, place) AS SELECT 0, '', 0, '', 0 WHERE 0;

CREATE TRIGGER adjust INSTEAD OF INSERT ON adjustment BEGIN
    UPDATE account SET applied = NEW.place, balance = iif(
        max(length(balance), length(NEW.amount)) <= 18,
        balance + NEW.sign * NEW.amount,
        (
            SELECT CASE high + low / 1000000000000000000
                WHEN 0 THEN low % 1000000000000000000
                ELSE printf('%d%018d', high + low / 1000000000000000000, low % 1000000000000000000)
            END
            FROM (
                SELECT
                    substr(balance, -36, 18) + NEW.sign * substr(NEW.amount, -36, 18) - 1 AS high,
                    substr(balance, -18) + NEW.sign * substr(NEW.amount, -18)
                        + 1000000000000000000 AS low
            )
        )
    )
    WHERE fund = NEW.fund AND name = NEW.name;
    SELECT RAISE(ABORT, 'no account may be overdrawn') WHERE changes() = 0;
END;

CREATE TRIGGER account_opens_empty BEFORE INSERT ON account BEGIN
    SELECT RAISE(ABORT, 'a balance follows from its movements alone')
    WHERE NEW.balance IS NOT '0' OR NEW.applied IS NOT 0
        OR EXISTS (SELECT 1 FROM account WHERE fund = NEW.fund AND name = NEW.name);
END;

-- A movement is applied as it is inserted, so nothing else ever finds an account behind one.
CREATE TRIGGER account_changes_by_movement BEFORE UPDATE ON account BEGIN
    SELECT CASE
        WHEN NEW.applied <= OLD.applied OR NOT EXISTS (
            SELECT 1 FROM movement
            WHERE position = NEW.applied / 256 AND leg = NEW.applied % 256
                AND fund = OLD.fund AND OLD.name IN (source, target)
        )
            THEN RAISE(ABORT, 'a balance follows from its movements alone')
        WHEN NEW.balance < '0' -- a minus sign sorts before the digits
            THEN RAISE(ABORT, 'no account may be overdrawn')
        WHEN length(NEW.balance) > 36
            THEN RAISE(ABORT, 'no balance may pass 36 digits')
    END;
END;

CREATE TRIGGER account_stays BEFORE DELETE ON account BEGIN
    SELECT RAISE(ABORT, 'a balance follows from its movements alone');
END;
