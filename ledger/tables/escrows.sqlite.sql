CREATE TRIGGER allocation_stays_settled BEFORE UPDATE ON allocation
WHEN OLD.state = 'settled' AND NEW.state <> 'settled' BEGIN
    SELECT RAISE(ABORT, 'a settled allocation stays settled');
END;
