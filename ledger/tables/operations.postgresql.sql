-- No state can be reached twice, so no transition can happen twice.
CREATE TRIGGER operation_moves_on BEFORE UPDATE ON operation FOR EACH ROW
WHEN (
    (NEW.id, NEW.sender, NEW.nonce, NEW.journal, NEW.intent, NEW.digest, NEW.hold, NEW.allocation)
    IS DISTINCT FROM
    (OLD.id, OLD.sender, OLD.nonce, OLD.journal, OLD.intent, OLD.digest, OLD.hold, OLD.allocation)
    OR NEW.latest <= OLD.latest
    OR NOT (
        OLD.state = 'sending' AND NEW.state = 'cancelling'
        OR OLD.state IN ('sending', 'cancelling')
            AND NEW.state IN ('exposed', 'locked', 'executed', 'void')
        OR OLD.state = 'exposed' AND NEW.state IN ('executed', 'void')
        OR OLD.state = 'locked' AND NEW.state = 'settled'
    )
)
EXECUTE FUNCTION refuse('an operation keeps its call, and only moves on');
