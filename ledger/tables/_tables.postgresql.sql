-- Written by scripts/tables.py from the modules beside it. Change those, and run it.

CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN RAISE integrity_constraint_violation USING MESSAGE = TG_ARGV[0]; END $$;

CREATE TABLE account (
	fund BIGINT NOT NULL,
	name TEXT COLLATE "C" NOT NULL,
	balance NUMERIC NOT NULL,
	applied BIGINT NOT NULL,
	PRIMARY KEY (fund, name)
);

CREATE TABLE allocation (
	position BIGINT NOT NULL,
	id TEXT COLLATE "C" NOT NULL,
	journal BIGINT NOT NULL,
	fund BIGINT NOT NULL,
	parent TEXT COLLATE "C",
	beneficiary TEXT COLLATE "C" NOT NULL,
	verifier TEXT COLLATE "C" NOT NULL,
	arbiter TEXT COLLATE "C",
	verdict_window BIGINT NOT NULL,
	dispute_window BIGINT NOT NULL,
	ruling_window BIGINT NOT NULL,
	state TEXT COLLATE "C" NOT NULL,
	due BIGINT,
	unpaid BIGINT NOT NULL,
	latest BIGINT NOT NULL,
	PRIMARY KEY (position),
	UNIQUE (id, journal),
	CONSTRAINT what_is_open_has_a_deadline CHECK ((due IS NULL) = (state = 'settled' AND unpaid = 0))
);

CREATE INDEX allocation_by_parent ON allocation (parent, position) WHERE parent IS NOT NULL;

CREATE TABLE asset (
	id BIGINT NOT NULL,
	chain BIGINT NOT NULL,
	token TEXT COLLATE "C" NOT NULL,
	symbol TEXT COLLATE "C",
	decimals BIGINT,
	PRIMARY KEY (id),
	UNIQUE (chain, token),
	CONSTRAINT decimals_are_a_count CHECK (decimals >= 0)
);

CREATE TRIGGER asset_refuses_update BEFORE UPDATE ON asset EXECUTE FUNCTION refuse('asset rows are never updated');

CREATE TRIGGER asset_refuses_delete BEFORE DELETE OR TRUNCATE ON asset EXECUTE FUNCTION refuse('asset rows are never deleted');

CREATE TABLE attempt (
	operation BIGINT NOT NULL,
	turn BIGINT NOT NULL,
	sender BIGINT NOT NULL,
	time BIGINT NOT NULL,
	cancels BIGINT NOT NULL,
	gas BIGINT NOT NULL,
	fee BIGINT NOT NULL,
	tip BIGINT,
	surcharge BIGINT NOT NULL,
	spent BIGINT NOT NULL,
	raw BYTEA NOT NULL,
	PRIMARY KEY (operation, turn)
);

CREATE INDEX attempt_by_time ON attempt (sender, time, spent);

CREATE TRIGGER attempt_refuses_update BEFORE UPDATE ON attempt EXECUTE FUNCTION refuse('attempt rows are never updated');

CREATE TRIGGER attempt_refuses_delete BEFORE DELETE OR TRUNCATE ON attempt EXECUTE FUNCTION refuse('attempt rows are never deleted');

CREATE TABLE budget (
	id BIGINT NOT NULL,
	fund BIGINT NOT NULL,
	asset BIGINT NOT NULL,
	parent BIGINT,
	grantor TEXT COLLATE "C" NOT NULL,
	spender TEXT COLLATE "C" NOT NULL,
	meter TEXT COLLATE "C" NOT NULL,
	expires BIGINT NOT NULL,
	call_limit BIGINT,
	bound_to TEXT COLLATE "C",
	calls BIGINT NOT NULL,
	revoked BIGINT,
	closed BIGINT,
	ceiling NUMERIC NOT NULL,
	available NUMERIC NOT NULL,
	shared NUMERIC NOT NULL,
	withheld NUMERIC NOT NULL,
	deficit NUMERIC NOT NULL,
	reserved NUMERIC NOT NULL,
	committed NUMERIC NOT NULL,
	released NUMERIC NOT NULL,
	retained NUMERIC NOT NULL,
	outstanding NUMERIC NOT NULL,
	overrun NUMERIC NOT NULL,
	spent NUMERIC NOT NULL,
	PRIMARY KEY (id),
	CONSTRAINT a_spender_is_not_its_meter CHECK (spender <> meter)
);

CREATE INDEX budget_by_binding ON budget (bound_to) WHERE bound_to IS NOT NULL;

CREATE INDEX budget_by_parent ON budget (parent, id) WHERE parent IS NOT NULL;

CREATE INDEX budget_by_spender ON budget (spender, id);

CREATE TRIGGER budget_refuses_delete BEFORE DELETE OR TRUNCATE ON budget EXECUTE FUNCTION refuse('budget rows are never deleted');

CREATE TABLE claimbook (
	id BIGINT NOT NULL,
	format BIGINT NOT NULL,
	closed TEXT COLLATE "C",
	PRIMARY KEY (id),
	CONSTRAINT one_book CHECK (id = 1)
);

CREATE TRIGGER claimbook_refuses_delete BEFORE DELETE OR TRUNCATE ON claimbook EXECUTE FUNCTION refuse('claimbook rows are never deleted');

CREATE TABLE credential (
	id BIGINT NOT NULL,
	digest TEXT COLLATE "C" NOT NULL,
	kind TEXT COLLATE "C" NOT NULL,
	holder TEXT COLLATE "C" NOT NULL,
	scopes TEXT COLLATE "C" NOT NULL,
	expires BIGINT NOT NULL,
	revoked BIGINT,
	PRIMARY KEY (id),
	UNIQUE (digest)
);

CREATE TRIGGER credential_refuses_delete BEFORE DELETE OR TRUNCATE ON credential EXECUTE FUNCTION refuse('credential rows are never deleted');

CREATE TABLE deposit (
	fund BIGINT NOT NULL,
	id TEXT COLLATE "C" NOT NULL,
	journal BIGINT NOT NULL,
	manager TEXT COLLATE "C",
	PRIMARY KEY (fund),
	UNIQUE (id, journal)
);

CREATE TABLE envelope (
	operation BIGINT NOT NULL,
	call TEXT COLLATE "C" NOT NULL,
	seen_block BIGINT,
	seen_hash TEXT COLLATE "C",
	PRIMARY KEY (operation)
);

CREATE TRIGGER envelope_refuses_delete BEFORE DELETE OR TRUNCATE ON envelope EXECUTE FUNCTION refuse('envelope rows are never deleted');

CREATE TABLE folio (
	scope TEXT COLLATE "C" NOT NULL,
	journal BIGINT NOT NULL,
	asset BIGINT NOT NULL,
	time BIGINT NOT NULL,
	through BIGINT NOT NULL,
	positions TEXT COLLATE "C" NOT NULL,
	carried TEXT COLLATE "C" NOT NULL,
	PRIMARY KEY (scope, journal, asset, time, through)
);

CREATE INDEX folio_by_run ON folio (journal, through);

CREATE TRIGGER folio_refuses_update BEFORE UPDATE ON folio EXECUTE FUNCTION refuse('folio rows are never updated');

CREATE TRIGGER folio_refuses_delete BEFORE DELETE OR TRUNCATE ON folio EXECUTE FUNCTION refuse('folio rows are never deleted');

CREATE TABLE hold (
	id BIGINT NOT NULL,
	budget BIGINT NOT NULL,
	amount NUMERIC NOT NULL,
	deadline BIGINT NOT NULL,
	dispatched BIGINT,
	retained BIGINT,
	ended BIGINT,
	committed NUMERIC,
	PRIMARY KEY (id),
	CONSTRAINT amount_is_exact CHECK (amount >= 1 AND amount < 1e34 AND scale(amount) = 0),
	CONSTRAINT steps_come_in_order CHECK (dispatched > id AND retained > dispatched AND ended > coalesce(retained, dispatched, id) AND (retained IS NULL OR dispatched IS NOT NULL) AND (ended IS NULL) = (committed IS NULL) AND (committed = '0' OR dispatched IS NOT NULL)),
	CONSTRAINT commits_at_most_the_hold CHECK (committed BETWEEN 0 AND amount AND scale(committed) = 0),
	CONSTRAINT a_hold_has_a_deadline CHECK (deadline BETWEEN 0 AND 1099511627776)
);

CREATE INDEX open_holds ON hold (retained, deadline) WHERE ended IS NULL;

CREATE TRIGGER hold_refuses_delete BEFORE DELETE OR TRUNCATE ON hold EXECUTE FUNCTION refuse('hold rows are never deleted');

CREATE TABLE journal (
	id BIGINT NOT NULL,
	chain BIGINT NOT NULL,
	address TEXT COLLATE "C" NOT NULL,
	PRIMARY KEY (id),
	UNIQUE (chain, address)
);

CREATE TRIGGER journal_refuses_update BEFORE UPDATE ON journal EXECUTE FUNCTION refuse('journal rows are never updated');

CREATE TRIGGER journal_refuses_delete BEFORE DELETE OR TRUNCATE ON journal EXECUTE FUNCTION refuse('journal rows are never deleted');

CREATE TABLE keyring (
	id BIGINT NOT NULL,
	book TEXT COLLATE "C" NOT NULL,
	key TEXT COLLATE "C" NOT NULL,
	operators TEXT COLLATE "C" NOT NULL,
	since BIGINT NOT NULL,
	frozen BIGINT,
	time BIGINT NOT NULL,
	PRIMARY KEY (id),
	CONSTRAINT one_keyring CHECK (id = 1)
);

CREATE TRIGGER keyring_refuses_delete BEFORE DELETE OR TRUNCATE ON keyring EXECUTE FUNCTION refuse('keyring rows are never deleted');

CREATE TABLE movement (
	position BIGINT NOT NULL,
	leg BIGINT NOT NULL,
	fund BIGINT NOT NULL,
	source TEXT COLLATE "C" NOT NULL,
	target TEXT COLLATE "C" NOT NULL,
	amount NUMERIC NOT NULL,
	PRIMARY KEY (position, leg),
	CONSTRAINT amount_is_exact CHECK (amount >= 1 AND amount < 1e34 AND scale(amount) = 0),
	CONSTRAINT two_accounts CHECK (source <> target),
	CONSTRAINT few_legs CHECK (leg BETWEEN 0 AND 255)
);

CREATE TRIGGER movement_refuses_update BEFORE UPDATE ON movement EXECUTE FUNCTION refuse('movement rows are never updated');

CREATE TRIGGER movement_refuses_delete BEFORE DELETE OR TRUNCATE ON movement EXECUTE FUNCTION refuse('movement rows are never deleted');

CREATE TABLE note (
	allocation TEXT COLLATE "C" NOT NULL,
	kind TEXT COLLATE "C" NOT NULL,
	hash TEXT COLLATE "C" NOT NULL,
	author TEXT COLLATE "C" NOT NULL,
	time BIGINT NOT NULL,
	body BYTEA NOT NULL,
	chain BIGINT NOT NULL,
	escrow TEXT COLLATE "C" NOT NULL,
	lapses BIGINT,
	PRIMARY KEY (allocation, kind, hash)
);

CREATE INDEX drafts_by_deadline ON note (chain, escrow, lapses) WHERE lapses IS NOT NULL;

CREATE INDEX notes_by_author ON note (author, time);

CREATE TABLE operation (
	id BIGINT NOT NULL,
	sender BIGINT NOT NULL,
	nonce BIGINT NOT NULL,
	journal BIGINT NOT NULL,
	intent TEXT COLLATE "C" NOT NULL,
	digest TEXT COLLATE "C" NOT NULL,
	hold BIGINT,
	allocation TEXT COLLATE "C",
	state TEXT COLLATE "C" NOT NULL,
	due BIGINT,
	latest BIGINT NOT NULL,
	PRIMARY KEY (id),
	CONSTRAINT one_operation_a_nonce UNIQUE (sender, nonce),
	CONSTRAINT one_hire_an_allocation UNIQUE (allocation),
	CONSTRAINT one_hire_a_hold UNIQUE (hold),
	CONSTRAINT an_open_operation_has_a_deadline CHECK (state IN ('sending', 'cancelling', 'exposed', 'locked') AND due IS NOT NULL OR state IN ('executed', 'settled', 'void') AND due IS NULL),
	CONSTRAINT a_hire_has_a_hold CHECK ((hold IS NULL) = (allocation IS NULL))
);

CREATE INDEX operation_by_due ON operation (due, id);

CREATE INDEX operation_by_intent ON operation (intent);

CREATE INDEX operation_by_state ON operation (sender, state, nonce);

CREATE TRIGGER operation_refuses_delete BEFORE DELETE OR TRUNCATE ON operation EXECUTE FUNCTION refuse('operation rows are never deleted');

CREATE TABLE pepper (
	id BIGINT NOT NULL,
	secret BYTEA NOT NULL,
	PRIMARY KEY (id),
	CONSTRAINT one_pepper CHECK (id = 1)
);

CREATE TRIGGER pepper_refuses_update BEFORE UPDATE ON pepper EXECUTE FUNCTION refuse('pepper rows are never updated');

CREATE TRIGGER pepper_refuses_delete BEFORE DELETE OR TRUNCATE ON pepper EXECUTE FUNCTION refuse('pepper rows are never deleted');

CREATE TABLE reader (
	id BIGINT NOT NULL,
	funder TEXT COLLATE "C" NOT NULL,
	reader TEXT COLLATE "C" NOT NULL,
	chain BIGINT,
	removed BIGINT,
	PRIMARY KEY (id)
);

CREATE INDEX funders_of_a_reader ON reader (reader, id) WHERE removed IS NULL;

CREATE INDEX readers_of_a_funder ON reader (funder, reader) WHERE removed IS NULL;

CREATE TRIGGER reader_refuses_delete BEFORE DELETE OR TRUNCATE ON reader EXECUTE FUNCTION refuse('reader rows are never deleted');

CREATE TABLE record (
	position BIGINT NOT NULL,
	kind TEXT COLLATE "C" NOT NULL,
	time BIGINT,
	actor TEXT COLLATE "C" NOT NULL,
	journal BIGINT,
	sequence BIGINT,
	fund BIGINT,
	subject BIGINT,
	body BYTEA NOT NULL,
	hash BYTEA NOT NULL,
	PRIMARY KEY (position),
	CONSTRAINT coordinate_once UNIQUE (journal, sequence),
	CONSTRAINT whole_coordinate CHECK ((journal IS NULL) = (sequence IS NULL))
);

CREATE INDEX record_by_fund ON record (fund, position);

CREATE TRIGGER record_refuses_update BEFORE UPDATE ON record EXECUTE FUNCTION refuse('record rows are never updated');

CREATE TRIGGER record_refuses_delete BEFORE DELETE OR TRUNCATE ON record EXECUTE FUNCTION refuse('record rows are never deleted');

CREATE TABLE reply (
	key TEXT COLLATE "C" NOT NULL,
	request TEXT COLLATE "C" NOT NULL,
	changed BIGINT NOT NULL,
	expires BIGINT NOT NULL,
	PRIMARY KEY (key)
);

CREATE INDEX replies_by_expiry ON reply (expires);

CREATE TABLE request (
	key TEXT COLLATE "C" NOT NULL,
	position BIGINT NOT NULL,
	PRIMARY KEY (key)
);

CREATE TRIGGER request_refuses_update BEFORE UPDATE ON request EXECUTE FUNCTION refuse('request rows are never updated');

CREATE TRIGGER request_refuses_delete BEFORE DELETE OR TRUNCATE ON request EXECUTE FUNCTION refuse('request rows are never deleted');

CREATE TABLE secret (
	id BIGINT NOT NULL,
	secret BYTEA NOT NULL,
	PRIMARY KEY (id),
	CONSTRAINT one_secret CHECK (id = 1)
);

CREATE TRIGGER secret_refuses_update BEFORE UPDATE ON secret EXECUTE FUNCTION refuse('secret rows are never updated');

CREATE TRIGGER secret_refuses_delete BEFORE DELETE OR TRUNCATE ON secret EXECUTE FUNCTION refuse('secret rows are never deleted');

CREATE TABLE sender (
	id BIGINT NOT NULL,
	chain BIGINT NOT NULL,
	address TEXT COLLATE "C" NOT NULL,
	floor BIGINT NOT NULL,
	frozen BIGINT,
	PRIMARY KEY (id),
	UNIQUE (chain, address)
);

CREATE TRIGGER sender_refuses_delete BEFORE DELETE OR TRUNCATE ON sender EXECUTE FUNCTION refuse('sender rows are never deleted');

CREATE TABLE session (
	nonce TEXT COLLATE "C" NOT NULL,
	digest TEXT COLLATE "C",
	address TEXT COLLATE "C" NOT NULL,
	expires BIGINT NOT NULL,
	chain BIGINT,
	PRIMARY KEY (nonce),
	UNIQUE (digest)
);

CREATE INDEX sessions_by_expiry ON session (expires);

CREATE TABLE stake (
	position BIGINT NOT NULL,
	funder TEXT COLLATE "C" NOT NULL,
	disputable BIGINT NOT NULL,
	due BIGINT NOT NULL,
	PRIMARY KEY (position)
);

CREATE INDEX stakes_by_funder ON stake (funder, disputable, due, position);

CREATE TABLE stray (
	position BIGINT NOT NULL,
	time BIGINT NOT NULL,
	acknowledged BIGINT,
	PRIMARY KEY (position)
);

CREATE TRIGGER stray_refuses_delete BEFORE DELETE OR TRUNCATE ON stray EXECUTE FUNCTION refuse('stray rows are never deleted');

CREATE TABLE watch (
	sender BIGINT NOT NULL,
	position BIGINT NOT NULL,
	PRIMARY KEY (sender)
);

CREATE TABLE cursor (
	journal BIGINT NOT NULL,
	final_block BIGINT NOT NULL,
	final_time BIGINT NOT NULL,
	halted TEXT COLLATE "C",
	PRIMARY KEY (journal),
	FOREIGN KEY(journal) REFERENCES journal (id)
);

CREATE TABLE fund (
	id BIGINT NOT NULL,
	asset BIGINT NOT NULL,
	PRIMARY KEY (id),
	FOREIGN KEY(asset) REFERENCES asset (id)
);

CREATE TRIGGER fund_refuses_update BEFORE UPDATE ON fund EXECUTE FUNCTION refuse('fund rows are never updated');

CREATE TRIGGER fund_refuses_delete BEFORE DELETE OR TRUNCATE ON fund EXECUTE FUNCTION refuse('fund rows are never deleted');
