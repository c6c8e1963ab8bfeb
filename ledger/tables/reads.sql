-- A sync pays for each index that it writes, so most of these hold only what is open. In a long
-- sync, an allocation is mostly settled by the time that its row is first written.

CREATE INDEX open_by_fund ON allocation (fund, due, position) WHERE due IS NOT NULL;
CREATE INDEX open_by_beneficiary ON allocation (beneficiary, due, position) WHERE due IS NOT NULL;
CREATE INDEX awaiting_verifier ON allocation (verifier, due, position)
WHERE (state = 'claimed' OR unpaid & 2 <> 0);
CREATE INDEX awaiting_arbiter ON allocation (arbiter, due, position)
WHERE (state = 'disputed' OR unpaid & 4 <> 0);

CREATE INDEX allocation_by_beneficiary ON allocation (beneficiary, position);
-- An allocation's row names its first record and its latest. These are the ones between.
CREATE INDEX steps_midway ON record (subject) WHERE kind IN ('claimed', 'decided', 'disputed');

CREATE INDEX deposit_by_funder ON deposit (substr(id, 1, 42), fund);
CREATE INDEX deposit_by_manager ON deposit (manager, fund) WHERE manager IS NOT NULL;

CREATE INDEX budget_by_grantor ON budget (grantor, id);
CREATE INDEX budget_by_meter ON budget (meter, id);
