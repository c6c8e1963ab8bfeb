-- What the keeper and the review list read, oldest first.
CREATE INDEX allocation_by_due ON allocation (journal, due, position) WHERE due IS NOT NULL;
CREATE INDEX retained_holds ON hold (deadline, id) WHERE retained IS NOT NULL AND ended IS NULL;
CREATE INDEX open_strays ON stray (time, position) WHERE acknowledged IS NULL;
