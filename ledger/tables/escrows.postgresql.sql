CREATE TRIGGER allocation_stays_settled BEFORE UPDATE ON allocation
FOR EACH ROW WHEN (OLD.state = 'settled' AND NEW.state <> 'settled')
EXECUTE FUNCTION refuse('a settled allocation stays settled');
