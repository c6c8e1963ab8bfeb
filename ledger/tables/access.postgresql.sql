CREATE FUNCTION on_record(bigint, text, text) RETURNS boolean LANGUAGE sql AS $$
    SELECT EXISTS (
        SELECT FROM record WHERE position = $1 AND kind = $2 AND body = convert_to($3, 'UTF8')
    )
$$;

CREATE TRIGGER credential_is_on_record BEFORE INSERT ON credential
FOR EACH ROW WHEN (NEW.revoked IS NOT NULL OR NOT on_record(NEW.id, 'token_issued', format(
    '{"digest":"%s","kind":"%s","holder":"%s","scopes":"%s","expires":%s}',
    NEW.digest, NEW.kind, NEW.holder, NEW.scopes, NEW.expires
)))
EXECUTE FUNCTION refuse('a credential is what its record says');

CREATE TRIGGER credential_is_only_revoked BEFORE UPDATE ON credential
FOR EACH ROW WHEN (
    OLD.revoked IS NOT NULL
    OR (NEW.id, NEW.digest, NEW.kind, NEW.holder, NEW.scopes, NEW.expires)
        IS DISTINCT FROM (OLD.id, OLD.digest, OLD.kind, OLD.holder, OLD.scopes, OLD.expires)
)
EXECUTE FUNCTION refuse('a credential keeps its kind and scope, and stays revoked');

CREATE TRIGGER reader_is_on_record BEFORE INSERT ON reader
FOR EACH ROW WHEN (NEW.removed IS NOT NULL OR NOT on_record(NEW.id, 'reader_added', format(
    '{"funder":"%s","reader":"%s"%s}', NEW.funder, NEW.reader, ',"chain":' || NEW.chain
)))
EXECUTE FUNCTION refuse('a reader is what its record says');

CREATE TRIGGER reader_is_only_removed BEFORE UPDATE ON reader
FOR EACH ROW WHEN (
    OLD.removed IS NOT NULL
    OR (NEW.id, NEW.funder, NEW.reader, NEW.chain)
        IS DISTINCT FROM (OLD.id, OLD.funder, OLD.reader, OLD.chain)
)
EXECUTE FUNCTION refuse('a reader keeps its funder and chain, and stays removed');

CREATE TRIGGER session_only_ends BEFORE UPDATE ON session
FOR EACH ROW WHEN (
    NEW.digest IS NOT NULL
    OR (NEW.nonce, NEW.address, NEW.expires, NEW.chain)
        IS DISTINCT FROM (OLD.nonce, OLD.address, OLD.expires, OLD.chain)
)
EXECUTE FUNCTION refuse('a session can only end');
