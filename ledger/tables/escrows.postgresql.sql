CREATE TRIGGER allocation_stays_settled BEFORE UPDATE ON allocation FOR EACH ROW
WHEN (OLD.state = 'settled' AND (NEW.state <> 'settled' OR (NEW.unpaid & (~OLD.unpaid)) <> 0))
EXECUTE FUNCTION refuse('a settled allocation stays settled');

CREATE TRIGGER settled_allocation_stays BEFORE DELETE ON allocation FOR EACH ROW
WHEN (OLD.state = 'settled') EXECUTE FUNCTION refuse('a settled allocation stays settled');

CREATE TRIGGER allocations_stay BEFORE TRUNCATE ON allocation
EXECUTE FUNCTION refuse('a settled allocation stays settled');
