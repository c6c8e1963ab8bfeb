-- REPLACE fires no trigger for the row that it drops. So an insert over a row is first tried as
-- the update that it amounts to, and meets that update's guard.

CREATE TRIGGER hold_moves_on BEFORE UPDATE ON hold BEGIN
    SELECT CASE
        WHEN OLD.ended IS NOT NULL
            THEN RAISE(ABORT, 'a hold that has ended never changes')
        WHEN (NEW.id, NEW.budget, NEW.amount, NEW.deadline, NEW.dispatched, NEW.retained) IS NOT (
            OLD.id, OLD.budget, OLD.amount, OLD.deadline,
            coalesce(OLD.dispatched, NEW.dispatched), coalesce(OLD.retained, NEW.retained)
        )
            THEN RAISE(ABORT, 'a hold keeps its terms, and takes each step once')
    END;
END;

CREATE TRIGGER hold_is_not_replaced BEFORE INSERT ON hold BEGIN
    UPDATE hold SET (budget, amount, deadline, dispatched, retained)
        = (NEW.budget, NEW.amount, NEW.deadline, NEW.dispatched, NEW.retained)
    WHERE id = NEW.id;
END;

CREATE TRIGGER budget_only_narrows BEFORE UPDATE ON budget
WHEN (NEW.id, NEW.fund, NEW.asset, NEW.parent, NEW.grantor, NEW.spender, NEW.meter, NEW.bound_to,
        NEW.revoked, NEW.closed)
    IS NOT (OLD.id, OLD.fund, OLD.asset, OLD.parent, OLD.grantor, OLD.spender, OLD.meter,
        OLD.bound_to, coalesce(OLD.revoked, NEW.revoked), coalesce(OLD.closed, NEW.closed))
    OR (length(NEW.ceiling), NEW.ceiling) > (length(OLD.ceiling), OLD.ceiling)
    OR NEW.expires > OLD.expires
    OR coalesce(NEW.call_limit, OLD.call_limit + 1) > OLD.call_limit
BEGIN
    SELECT RAISE(ABORT, 'a budget only narrows, and stays revoked or closed');
END;

CREATE TRIGGER budget_is_not_replaced BEFORE INSERT ON budget BEGIN
    UPDATE budget SET (
        fund, asset, parent, grantor, spender, meter, bound_to, revoked, closed,
        ceiling, expires, call_limit
    ) = (
        NEW.fund, NEW.asset, NEW.parent, NEW.grantor, NEW.spender, NEW.meter, NEW.bound_to,
        NEW.revoked, NEW.closed, NEW.ceiling, NEW.expires, NEW.call_limit
    )
    WHERE id = NEW.id;
END;

CREATE TRIGGER time_goes_on BEFORE UPDATE ON keyring WHEN NEW.time < OLD.time BEGIN
    SELECT RAISE(ABORT, 'time never goes back');
END;

CREATE TRIGGER keyring_is_not_replaced BEFORE INSERT ON keyring BEGIN
    UPDATE keyring SET time = NEW.time;
END;
