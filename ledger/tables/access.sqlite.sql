CREATE TRIGGER credential_is_on_record BEFORE INSERT ON credential
WHEN NEW.revoked IS NOT NULL OR NOT EXISTS (
    SELECT 1 FROM record WHERE position = NEW.id AND kind = 'token_issued' AND CAST(body AS TEXT)
        = printf('{"digest":"%s","kind":"%s","holder":"%s","scopes":"%s","expires":%d}',
            NEW.digest, NEW.kind, NEW.holder, NEW.scopes, NEW.expires)
) BEGIN
    SELECT RAISE(ABORT, 'a credential is what its record says');
END;

CREATE TRIGGER credential_is_only_revoked BEFORE UPDATE ON credential
WHEN OLD.revoked IS NOT NULL
    OR (NEW.id, NEW.digest, NEW.kind, NEW.holder, NEW.scopes, NEW.expires)
        IS NOT (OLD.id, OLD.digest, OLD.kind, OLD.holder, OLD.scopes, OLD.expires)
BEGIN
    SELECT RAISE(ABORT, 'a credential keeps its kind and scope, and stays revoked');
END;

CREATE TRIGGER reader_is_on_record BEFORE INSERT ON reader
WHEN NEW.removed IS NOT NULL OR NOT EXISTS (
    SELECT 1 FROM record WHERE position = NEW.id AND kind = 'reader_added' AND CAST(body AS TEXT)
        = printf('{"funder":"%s","reader":"%s"%s}',
            NEW.funder, NEW.reader, coalesce(',"chain":' || NEW.chain, ''))
) BEGIN
    SELECT RAISE(ABORT, 'a reader is what its record says');
END;

CREATE TRIGGER reader_is_only_removed BEFORE UPDATE ON reader
WHEN OLD.removed IS NOT NULL
    OR (NEW.id, NEW.funder, NEW.reader, NEW.chain)
        IS NOT (OLD.id, OLD.funder, OLD.reader, OLD.chain)
BEGIN
    SELECT RAISE(ABORT, 'a reader keeps its funder and chain, and stays removed');
END;

CREATE TRIGGER session_only_ends BEFORE UPDATE ON session
WHEN NEW.digest IS NOT NULL
    OR (NEW.nonce, NEW.address, NEW.expires, NEW.chain)
        IS NOT (OLD.nonce, OLD.address, OLD.expires, OLD.chain)
BEGIN
    SELECT RAISE(ABORT, 'a session can only end');
END;
