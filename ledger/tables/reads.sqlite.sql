CREATE TRIGGER stake_opens AFTER INSERT ON allocation WHEN NEW.due IS NOT NULL BEGIN
    INSERT INTO stake SELECT NEW.position, substr(id, 1, 42), NEW.state = 'decided', NEW.due
    FROM deposit WHERE fund = NEW.fund;
END;

CREATE TRIGGER stake_moves_on AFTER UPDATE ON allocation BEGIN
    DELETE FROM stake WHERE position = NEW.position AND NEW.due IS NULL;
    UPDATE stake SET disputable = NEW.state = 'decided', due = NEW.due
    WHERE position = NEW.position;
END;
