CREATE TRIGGER allocation_stays_settled BEFORE UPDATE ON allocation
WHEN OLD.state = 'settled' AND (NEW.state <> 'settled' OR NEW.unpaid & ~OLD.unpaid) BEGIN
    SELECT RAISE(ABORT, 'a settled allocation stays settled');
END;

CREATE TRIGGER settled_allocation_stays BEFORE DELETE ON allocation
WHEN OLD.state = 'settled' BEGIN
    SELECT RAISE(ABORT, 'a settled allocation stays settled');
END;

-- REPLACE deletes without firing a trigger. Only a row that is open could undo a settlement.
CREATE TRIGGER settled_allocation_is_not_replaced BEFORE INSERT ON allocation
WHEN NEW.due IS NOT NULL BEGIN
    SELECT RAISE(ABORT, 'a settled allocation stays settled') FROM allocation
    WHERE (position = NEW.position OR id = NEW.id AND journal = NEW.journal)
        AND state = 'settled' AND (NEW.state <> 'settled' OR NEW.unpaid & ~unpaid);
END;
