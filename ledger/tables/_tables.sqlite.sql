-- Written by scripts/tables.py from the modules beside it. Change those, and run it.

CREATE TABLE account (
	fund INTEGER NOT NULL,
	name TEXT NOT NULL,
	balance TEXT NOT NULL,
	applied INTEGER NOT NULL,
	PRIMARY KEY (fund, name)
)
 WITHOUT ROWID;

CREATE TABLE allocation (
	position INTEGER NOT NULL,
	id TEXT NOT NULL,
	journal INTEGER NOT NULL,
	fund INTEGER NOT NULL,
	parent TEXT,
	beneficiary TEXT NOT NULL,
	verifier TEXT NOT NULL,
	arbiter TEXT,
	verdict_window INTEGER NOT NULL,
	dispute_window INTEGER NOT NULL,
	ruling_window INTEGER NOT NULL,
	state TEXT NOT NULL,
	due INTEGER,
	unpaid INTEGER NOT NULL,
	latest INTEGER NOT NULL,
	PRIMARY KEY (position),
	UNIQUE (id, journal),
	CONSTRAINT what_is_open_has_a_deadline CHECK ((due IS NULL) = (state = 'settled' AND unpaid = 0))
);

CREATE INDEX allocation_by_parent ON allocation (parent, position) WHERE parent IS NOT NULL;

CREATE TABLE asset (
	id INTEGER NOT NULL,
	chain INTEGER NOT NULL,
	token TEXT NOT NULL,
	symbol TEXT,
	decimals INTEGER,
	PRIMARY KEY (id),
	UNIQUE (chain, token),
	CONSTRAINT decimals_are_a_count CHECK (decimals >= 0)
);

CREATE TRIGGER asset_refuses_update BEFORE UPDATE ON asset BEGIN SELECT RAISE(ABORT, 'asset rows are never updated'); END;

CREATE TRIGGER asset_refuses_delete BEFORE DELETE ON asset BEGIN SELECT RAISE(ABORT, 'asset rows are never deleted'); END;

CREATE TRIGGER asset_refuses_replace BEFORE INSERT ON asset WHEN EXISTS (SELECT 1 FROM asset WHERE chain = NEW.chain AND token = NEW.token) OR EXISTS (SELECT 1 FROM asset WHERE id = NEW.id) BEGIN SELECT RAISE(ABORT, 'asset rows are never replaced'); END;

CREATE TABLE attempt (
	operation INTEGER NOT NULL,
	turn INTEGER NOT NULL,
	sender INTEGER NOT NULL,
	time INTEGER NOT NULL,
	cancels INTEGER NOT NULL,
	gas INTEGER NOT NULL,
	fee INTEGER NOT NULL,
	tip INTEGER,
	surcharge INTEGER NOT NULL,
	spent INTEGER NOT NULL,
	raw BLOB NOT NULL,
	PRIMARY KEY (operation, turn)
);

CREATE INDEX attempt_by_time ON attempt (sender, time, spent);

CREATE TRIGGER attempt_refuses_update BEFORE UPDATE ON attempt BEGIN SELECT RAISE(ABORT, 'attempt rows are never updated'); END;

CREATE TRIGGER attempt_refuses_delete BEFORE DELETE ON attempt BEGIN SELECT RAISE(ABORT, 'attempt rows are never deleted'); END;

CREATE TRIGGER attempt_refuses_replace BEFORE INSERT ON attempt WHEN EXISTS (SELECT 1 FROM attempt WHERE operation = NEW.operation AND turn = NEW.turn) BEGIN SELECT RAISE(ABORT, 'attempt rows are never replaced'); END;

CREATE TABLE budget (
	id INTEGER NOT NULL,
	fund INTEGER NOT NULL,
	asset INTEGER NOT NULL,
	parent INTEGER,
	grantor TEXT NOT NULL,
	spender TEXT NOT NULL,
	meter TEXT NOT NULL,
	expires INTEGER NOT NULL,
	call_limit INTEGER,
	bound_to TEXT,
	calls INTEGER NOT NULL,
	revoked INTEGER,
	closed INTEGER,
	ceiling TEXT NOT NULL,
	available TEXT NOT NULL,
	shared TEXT NOT NULL,
	withheld TEXT NOT NULL,
	deficit TEXT NOT NULL,
	reserved TEXT NOT NULL,
	committed TEXT NOT NULL,
	released TEXT NOT NULL,
	retained TEXT NOT NULL,
	outstanding TEXT NOT NULL,
	overrun TEXT NOT NULL,
	spent TEXT NOT NULL,
	PRIMARY KEY (id),
	CONSTRAINT a_spender_is_not_its_meter CHECK (spender <> meter)
);

CREATE INDEX budget_by_binding ON budget (bound_to) WHERE bound_to IS NOT NULL;

CREATE INDEX budget_by_parent ON budget (parent, id) WHERE parent IS NOT NULL;

CREATE INDEX budget_by_spender ON budget (spender, id);

CREATE TRIGGER budget_refuses_delete BEFORE DELETE ON budget BEGIN SELECT RAISE(ABORT, 'budget rows are never deleted'); END;

CREATE TABLE claimbook (
	id INTEGER NOT NULL,
	format INTEGER NOT NULL,
	closed TEXT,
	PRIMARY KEY (id),
	CONSTRAINT one_book CHECK (id = 1)
);

CREATE TRIGGER claimbook_refuses_delete BEFORE DELETE ON claimbook BEGIN SELECT RAISE(ABORT, 'claimbook rows are never deleted'); END;

CREATE TRIGGER claimbook_refuses_replace BEFORE INSERT ON claimbook WHEN EXISTS (SELECT 1 FROM claimbook WHERE id = NEW.id) BEGIN SELECT RAISE(ABORT, 'claimbook rows are never replaced'); END;

CREATE TABLE credential (
	id INTEGER NOT NULL,
	digest TEXT NOT NULL,
	kind TEXT NOT NULL,
	holder TEXT NOT NULL,
	scopes TEXT NOT NULL,
	expires INTEGER NOT NULL,
	revoked INTEGER,
	PRIMARY KEY (id),
	UNIQUE (digest)
);

CREATE TRIGGER credential_refuses_delete BEFORE DELETE ON credential BEGIN SELECT RAISE(ABORT, 'credential rows are never deleted'); END;

CREATE TRIGGER credential_refuses_replace BEFORE INSERT ON credential WHEN EXISTS (SELECT 1 FROM credential WHERE digest = NEW.digest) OR EXISTS (SELECT 1 FROM credential WHERE id = NEW.id) BEGIN SELECT RAISE(ABORT, 'credential rows are never replaced'); END;

CREATE TABLE deposit (
	fund INTEGER NOT NULL,
	id TEXT NOT NULL,
	journal INTEGER NOT NULL,
	manager TEXT,
	PRIMARY KEY (fund),
	UNIQUE (id, journal)
);

CREATE TABLE envelope (
	operation INTEGER NOT NULL,
	call TEXT NOT NULL,
	seen_block INTEGER,
	seen_hash TEXT,
	PRIMARY KEY (operation)
);

CREATE TRIGGER envelope_refuses_delete BEFORE DELETE ON envelope BEGIN SELECT RAISE(ABORT, 'envelope rows are never deleted'); END;

CREATE TRIGGER envelope_refuses_replace BEFORE INSERT ON envelope WHEN EXISTS (SELECT 1 FROM envelope WHERE operation = NEW.operation) BEGIN SELECT RAISE(ABORT, 'envelope rows are never replaced'); END;

CREATE TABLE folio (
	scope TEXT NOT NULL,
	journal INTEGER NOT NULL,
	asset INTEGER NOT NULL,
	time INTEGER NOT NULL,
	through INTEGER NOT NULL,
	positions TEXT NOT NULL,
	carried TEXT NOT NULL,
	PRIMARY KEY (scope, journal, asset, time, through)
);

CREATE INDEX folio_by_run ON folio (journal, through);

CREATE TRIGGER folio_refuses_update BEFORE UPDATE ON folio BEGIN SELECT RAISE(ABORT, 'folio rows are never updated'); END;

CREATE TRIGGER folio_refuses_delete BEFORE DELETE ON folio BEGIN SELECT RAISE(ABORT, 'folio rows are never deleted'); END;

CREATE TRIGGER folio_refuses_replace BEFORE INSERT ON folio WHEN EXISTS (SELECT 1 FROM folio WHERE scope = NEW.scope AND journal = NEW.journal AND asset = NEW.asset AND time = NEW.time AND through = NEW.through) BEGIN SELECT RAISE(ABORT, 'folio rows are never replaced'); END;

CREATE TABLE hold (
	id INTEGER NOT NULL,
	budget INTEGER NOT NULL,
	amount TEXT NOT NULL,
	deadline INTEGER NOT NULL,
	dispatched INTEGER,
	retained INTEGER,
	ended INTEGER,
	committed TEXT,
	PRIMARY KEY (id),
	CONSTRAINT amount_is_exact CHECK (amount >= '1' AND amount < ':' AND length(amount) <= 34 AND amount NOT GLOB '*[^0-9]*'),
	CONSTRAINT steps_come_in_order CHECK (dispatched > id AND retained > dispatched AND ended > coalesce(retained, dispatched, id) AND (retained IS NULL OR dispatched IS NOT NULL) AND (ended IS NULL) = (committed IS NULL) AND (committed = '0' OR dispatched IS NOT NULL)),
	CONSTRAINT commits_at_most_the_hold CHECK (committed = '0' OR committed GLOB '[1-9]*' AND committed NOT GLOB '*[^0-9]*' AND (length(committed), committed) <= (length(amount), amount)),
	CONSTRAINT a_hold_has_a_deadline CHECK (deadline BETWEEN 0 AND 1099511627776)
);

CREATE INDEX open_holds ON hold (retained, deadline) WHERE ended IS NULL;

CREATE TRIGGER hold_refuses_delete BEFORE DELETE ON hold BEGIN SELECT RAISE(ABORT, 'hold rows are never deleted'); END;

CREATE TABLE journal (
	id INTEGER NOT NULL,
	chain INTEGER NOT NULL,
	address TEXT NOT NULL,
	PRIMARY KEY (id),
	UNIQUE (chain, address)
);

CREATE TRIGGER journal_refuses_update BEFORE UPDATE ON journal BEGIN SELECT RAISE(ABORT, 'journal rows are never updated'); END;

CREATE TRIGGER journal_refuses_delete BEFORE DELETE ON journal BEGIN SELECT RAISE(ABORT, 'journal rows are never deleted'); END;

CREATE TRIGGER journal_refuses_replace BEFORE INSERT ON journal WHEN EXISTS (SELECT 1 FROM journal WHERE chain = NEW.chain AND address = NEW.address) OR EXISTS (SELECT 1 FROM journal WHERE id = NEW.id) BEGIN SELECT RAISE(ABORT, 'journal rows are never replaced'); END;

CREATE TABLE keyring (
	id INTEGER NOT NULL,
	book TEXT NOT NULL,
	"key" TEXT NOT NULL,
	operators TEXT NOT NULL,
	since INTEGER NOT NULL,
	frozen INTEGER,
	time INTEGER NOT NULL,
	PRIMARY KEY (id),
	CONSTRAINT one_keyring CHECK (id = 1)
);

CREATE TRIGGER keyring_refuses_delete BEFORE DELETE ON keyring BEGIN SELECT RAISE(ABORT, 'keyring rows are never deleted'); END;

CREATE TABLE movement (
	position INTEGER NOT NULL,
	leg INTEGER NOT NULL,
	fund INTEGER NOT NULL,
	source TEXT NOT NULL,
	target TEXT NOT NULL,
	amount TEXT NOT NULL,
	PRIMARY KEY (position, leg),
	CONSTRAINT amount_is_exact CHECK (amount >= '1' AND amount < ':' AND length(amount) <= 34 AND amount NOT GLOB '*[^0-9]*'),
	CONSTRAINT two_accounts CHECK (source <> target),
	CONSTRAINT few_legs CHECK (leg BETWEEN 0 AND 255)
)
 WITHOUT ROWID;

CREATE TRIGGER movement_refuses_update BEFORE UPDATE ON movement BEGIN SELECT RAISE(ABORT, 'movement rows are never updated'); END;

CREATE TRIGGER movement_refuses_delete BEFORE DELETE ON movement BEGIN SELECT RAISE(ABORT, 'movement rows are never deleted'); END;

CREATE TABLE note (
	allocation TEXT NOT NULL,
	kind TEXT NOT NULL,
	hash TEXT NOT NULL,
	author TEXT NOT NULL,
	time INTEGER NOT NULL,
	body BLOB NOT NULL,
	chain INTEGER NOT NULL,
	escrow TEXT NOT NULL,
	lapses INTEGER,
	PRIMARY KEY (allocation, kind, hash)
);

CREATE INDEX drafts_by_deadline ON note (chain, escrow, lapses) WHERE lapses IS NOT NULL;

CREATE INDEX notes_by_author ON note (author, time);

CREATE TABLE operation (
	id INTEGER NOT NULL,
	sender INTEGER NOT NULL,
	nonce INTEGER NOT NULL,
	journal INTEGER NOT NULL,
	intent TEXT NOT NULL,
	digest TEXT NOT NULL,
	hold INTEGER,
	allocation TEXT,
	state TEXT NOT NULL,
	due INTEGER,
	latest INTEGER NOT NULL,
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

CREATE TRIGGER operation_refuses_delete BEFORE DELETE ON operation BEGIN SELECT RAISE(ABORT, 'operation rows are never deleted'); END;

CREATE TRIGGER operation_refuses_replace BEFORE INSERT ON operation WHEN EXISTS (SELECT 1 FROM operation WHERE allocation = NEW.allocation) OR EXISTS (SELECT 1 FROM operation WHERE hold = NEW.hold) OR EXISTS (SELECT 1 FROM operation WHERE id = NEW.id) OR EXISTS (SELECT 1 FROM operation WHERE sender = NEW.sender AND nonce = NEW.nonce) BEGIN SELECT RAISE(ABORT, 'operation rows are never replaced'); END;

CREATE TABLE pepper (
	id INTEGER NOT NULL,
	secret BLOB NOT NULL,
	PRIMARY KEY (id),
	CONSTRAINT one_pepper CHECK (id = 1)
);

CREATE TRIGGER pepper_refuses_update BEFORE UPDATE ON pepper BEGIN SELECT RAISE(ABORT, 'pepper rows are never updated'); END;

CREATE TRIGGER pepper_refuses_delete BEFORE DELETE ON pepper BEGIN SELECT RAISE(ABORT, 'pepper rows are never deleted'); END;

CREATE TRIGGER pepper_refuses_replace BEFORE INSERT ON pepper WHEN EXISTS (SELECT 1 FROM pepper WHERE id = NEW.id) BEGIN SELECT RAISE(ABORT, 'pepper rows are never replaced'); END;

CREATE TABLE reader (
	id INTEGER NOT NULL,
	funder TEXT NOT NULL,
	reader TEXT NOT NULL,
	chain INTEGER,
	removed INTEGER,
	PRIMARY KEY (id)
);

CREATE INDEX funders_of_a_reader ON reader (reader, id) WHERE removed IS NULL;

CREATE INDEX readers_of_a_funder ON reader (funder, reader) WHERE removed IS NULL;

CREATE TRIGGER reader_refuses_delete BEFORE DELETE ON reader BEGIN SELECT RAISE(ABORT, 'reader rows are never deleted'); END;

CREATE TRIGGER reader_refuses_replace BEFORE INSERT ON reader WHEN EXISTS (SELECT 1 FROM reader WHERE id = NEW.id) BEGIN SELECT RAISE(ABORT, 'reader rows are never replaced'); END;

CREATE TABLE record (
	position INTEGER NOT NULL,
	kind TEXT NOT NULL,
	time INTEGER,
	actor TEXT NOT NULL,
	journal INTEGER,
	sequence INTEGER,
	fund INTEGER,
	subject INTEGER,
	body BLOB NOT NULL,
	hash BLOB NOT NULL,
	PRIMARY KEY (position),
	CONSTRAINT coordinate_once UNIQUE (journal, sequence),
	CONSTRAINT whole_coordinate CHECK ((journal IS NULL) = (sequence IS NULL))
);

CREATE INDEX record_by_fund ON record (fund, position);

CREATE TRIGGER record_refuses_update BEFORE UPDATE ON record BEGIN SELECT RAISE(ABORT, 'record rows are never updated'); END;

CREATE TRIGGER record_refuses_delete BEFORE DELETE ON record BEGIN SELECT RAISE(ABORT, 'record rows are never deleted'); END;

CREATE TABLE reply (
	"key" TEXT NOT NULL,
	request TEXT NOT NULL,
	changed INTEGER NOT NULL,
	expires INTEGER NOT NULL,
	PRIMARY KEY ("key")
);

CREATE INDEX replies_by_expiry ON reply (expires);

CREATE TABLE request (
	"key" TEXT NOT NULL,
	position INTEGER NOT NULL,
	PRIMARY KEY ("key")
)
 WITHOUT ROWID;

CREATE TRIGGER request_refuses_update BEFORE UPDATE ON request BEGIN SELECT RAISE(ABORT, 'request rows are never updated'); END;

CREATE TRIGGER request_refuses_delete BEFORE DELETE ON request BEGIN SELECT RAISE(ABORT, 'request rows are never deleted'); END;

CREATE TRIGGER request_refuses_replace BEFORE INSERT ON request WHEN EXISTS (SELECT 1 FROM request WHERE key = NEW.key) BEGIN SELECT RAISE(ABORT, 'request rows are never replaced'); END;

CREATE TABLE secret (
	id INTEGER NOT NULL,
	secret BLOB NOT NULL,
	PRIMARY KEY (id),
	CONSTRAINT one_secret CHECK (id = 1)
);

CREATE TRIGGER secret_refuses_update BEFORE UPDATE ON secret BEGIN SELECT RAISE(ABORT, 'secret rows are never updated'); END;

CREATE TRIGGER secret_refuses_delete BEFORE DELETE ON secret BEGIN SELECT RAISE(ABORT, 'secret rows are never deleted'); END;

CREATE TRIGGER secret_refuses_replace BEFORE INSERT ON secret WHEN EXISTS (SELECT 1 FROM secret WHERE id = NEW.id) BEGIN SELECT RAISE(ABORT, 'secret rows are never replaced'); END;

CREATE TABLE sender (
	id INTEGER NOT NULL,
	chain INTEGER NOT NULL,
	address TEXT NOT NULL,
	floor INTEGER NOT NULL,
	frozen INTEGER,
	PRIMARY KEY (id),
	UNIQUE (chain, address)
);

CREATE TRIGGER sender_refuses_delete BEFORE DELETE ON sender BEGIN SELECT RAISE(ABORT, 'sender rows are never deleted'); END;

CREATE TRIGGER sender_refuses_replace BEFORE INSERT ON sender WHEN EXISTS (SELECT 1 FROM sender WHERE chain = NEW.chain AND address = NEW.address) OR EXISTS (SELECT 1 FROM sender WHERE id = NEW.id) BEGIN SELECT RAISE(ABORT, 'sender rows are never replaced'); END;

CREATE TABLE session (
	nonce TEXT NOT NULL,
	digest TEXT,
	address TEXT NOT NULL,
	expires INTEGER NOT NULL,
	chain INTEGER,
	PRIMARY KEY (nonce),
	UNIQUE (digest)
);

CREATE INDEX sessions_by_expiry ON session (expires);

CREATE TABLE stake (
	position INTEGER NOT NULL,
	funder TEXT NOT NULL,
	disputable INTEGER NOT NULL,
	due INTEGER NOT NULL,
	PRIMARY KEY (position)
);

CREATE INDEX stakes_by_funder ON stake (funder, disputable, due, position);

CREATE TABLE stray (
	position INTEGER NOT NULL,
	time INTEGER NOT NULL,
	acknowledged INTEGER,
	PRIMARY KEY (position)
);

CREATE TRIGGER stray_refuses_delete BEFORE DELETE ON stray BEGIN SELECT RAISE(ABORT, 'stray rows are never deleted'); END;

CREATE TRIGGER stray_refuses_replace BEFORE INSERT ON stray WHEN EXISTS (SELECT 1 FROM stray WHERE position = NEW.position) BEGIN SELECT RAISE(ABORT, 'stray rows are never replaced'); END;

CREATE TABLE watch (
	sender INTEGER NOT NULL,
	position INTEGER NOT NULL,
	PRIMARY KEY (sender)
);

CREATE TABLE cursor (
	journal INTEGER NOT NULL,
	final_block INTEGER NOT NULL,
	final_time INTEGER NOT NULL,
	halted TEXT,
	PRIMARY KEY (journal),
	FOREIGN KEY(journal) REFERENCES journal (id)
);

CREATE TABLE fund (
	id INTEGER NOT NULL,
	asset INTEGER NOT NULL,
	PRIMARY KEY (id),
	FOREIGN KEY(asset) REFERENCES asset (id)
);

CREATE TRIGGER fund_refuses_update BEFORE UPDATE ON fund BEGIN SELECT RAISE(ABORT, 'fund rows are never updated'); END;

CREATE TRIGGER fund_refuses_delete BEFORE DELETE ON fund BEGIN SELECT RAISE(ABORT, 'fund rows are never deleted'); END;

CREATE TRIGGER fund_refuses_replace BEFORE INSERT ON fund WHEN EXISTS (SELECT 1 FROM fund WHERE id = NEW.id) BEGIN SELECT RAISE(ABORT, 'fund rows are never replaced'); END;
