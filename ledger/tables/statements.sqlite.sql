CREATE TRIGGER folio_comes_next BEFORE INSERT ON folio
WHEN EXISTS (SELECT 1 FROM folio WHERE journal = NEW.journal AND through > NEW.through)
    OR NOT EXISTS (SELECT 1 FROM record WHERE journal = NEW.journal AND sequence = NEW.through)
BEGIN
    SELECT RAISE(ABORT, 'folios follow their events, and come in order');
END;
