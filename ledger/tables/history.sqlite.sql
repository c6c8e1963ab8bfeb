CREATE TRIGGER record_comes_next BEFORE INSERT ON record BEGIN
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
            OR NOT EXISTS (SELECT 1 FROM fund WHERE id = NEW.fund)
            THEN RAISE(ABORT, 'a movement stays within the fund of its record')
    END;
END;

-- SQLite's integers end at 2^63, so a balance is added up in two halves of 18 digits each. `low`
-- is raised by 10^18 beforehand, which makes its carry 0, 1 or 2 and never negative.
CREATE TRIGGER movement_is_applied AFTER INSERT ON movement BEGIN
    INSERT INTO account
    SELECT NEW.fund, NEW.target, '0', NEW.position * 256 + NEW.leg - 1
    WHERE NOT EXISTS (SELECT 1 FROM account WHERE fund = NEW.fund AND name = NEW.target);

    INSERT INTO account
    SELECT NEW.fund, NEW.source, '0', NEW.position * 256 + NEW.leg - 1
    WHERE NOT EXISTS (SELECT 1 FROM account WHERE fund = NEW.fund AND name = NEW.source);

    UPDATE account SET applied = NEW.position * 256 + NEW.leg, balance = (
        SELECT CASE high + low / 1000000000000000000
            WHEN 0 THEN low % 1000000000000000000
            ELSE printf('%d%018d', high + low / 1000000000000000000, low % 1000000000000000000)
        END
        FROM (
            SELECT
                substr(balance, -36, 18) + sign * substr(NEW.amount, -36, 18) - 1 AS high,
                substr(balance, -18) + sign * substr(NEW.amount, -18) + 1000000000000000000 AS low
            FROM (SELECT iif((name = NEW.target) = (name = 'boundary'), -1, 1) AS sign)
        )
    )
    WHERE fund = NEW.fund AND name IN (NEW.source, NEW.target);
END;

-- A movement is applied as it is inserted. So only that trigger ever finds an account missing for
-- one of its movements, or behind one.
CREATE TRIGGER account_opens_by_movement BEFORE INSERT ON account BEGIN
    SELECT RAISE(ABORT, 'a balance follows from its movements alone')
    WHERE EXISTS (SELECT 1 FROM account WHERE fund = NEW.fund AND name = NEW.name)
        OR NOT EXISTS (
            SELECT 1 FROM movement
            WHERE position = (NEW.applied + 1) / 256 AND leg = (NEW.applied + 1) % 256
                AND fund = NEW.fund AND NEW.name IN (source, target)
        );
END;

CREATE TRIGGER account_changes_by_movement BEFORE UPDATE ON account BEGIN
    SELECT CASE
        WHEN NEW.applied <= OLD.applied OR NOT EXISTS (
            SELECT 1 FROM movement
            WHERE position = NEW.applied / 256 AND leg = NEW.applied % 256
                AND fund = OLD.fund AND OLD.name IN (source, target)
        )
            THEN RAISE(ABORT, 'a balance follows from its movements alone')
        WHEN NEW.balance GLOB '-*'
            THEN RAISE(ABORT, 'no account may be overdrawn')
        WHEN length(NEW.balance) > 36
            THEN RAISE(ABORT, 'no balance may pass 36 digits')
    END;
END;

CREATE TRIGGER account_stays BEFORE DELETE ON account BEGIN
    SELECT RAISE(ABORT, 'a balance follows from its movements alone');
END;
