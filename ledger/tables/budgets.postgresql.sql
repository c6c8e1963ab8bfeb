CREATE TRIGGER hold_stays_ended BEFORE UPDATE ON hold
FOR EACH ROW WHEN (OLD.ended IS NOT NULL)
EXECUTE FUNCTION refuse('a hold that has ended never changes');

CREATE TRIGGER hold_steps_once BEFORE UPDATE ON hold
FOR EACH ROW WHEN (
    (NEW.id, NEW.budget, NEW.amount, NEW.deadline, NEW.dispatched, NEW.retained) IS DISTINCT FROM (
        OLD.id, OLD.budget, OLD.amount, OLD.deadline,
        coalesce(OLD.dispatched, NEW.dispatched), coalesce(OLD.retained, NEW.retained)
    )
)
EXECUTE FUNCTION refuse('a hold keeps its terms, and takes each step once');

CREATE TRIGGER budget_only_narrows BEFORE UPDATE ON budget
FOR EACH ROW WHEN (
    (NEW.id, NEW.fund, NEW.asset, NEW.parent, NEW.grantor, NEW.spender, NEW.meter, NEW.bound_to,
        NEW.revoked, NEW.closed)
    IS DISTINCT FROM
    (OLD.id, OLD.fund, OLD.asset, OLD.parent, OLD.grantor, OLD.spender, OLD.meter, OLD.bound_to,
        coalesce(OLD.revoked, NEW.revoked), coalesce(OLD.closed, NEW.closed))
    OR NEW.ceiling > OLD.ceiling
    OR NEW.expires > OLD.expires
    OR coalesce(NEW.call_limit, OLD.call_limit + 1) > OLD.call_limit
)
EXECUTE FUNCTION refuse('a budget only narrows, and stays revoked or closed');

CREATE TRIGGER time_goes_on BEFORE UPDATE ON keyring
FOR EACH ROW WHEN (NEW.time < OLD.time)
EXECUTE FUNCTION refuse('time never goes back');
