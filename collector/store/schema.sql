-- Format 1. Times are Unix seconds unless a column says otherwise. See docs/storage.md.

-- Acknowledged pushes that are not yet in blocks, each as one S2 block.
CREATE TABLE journal (id INTEGER PRIMARY KEY, arrived_ns INTEGER NOT NULL, push BLOB NOT NULL);

-- The batches that PushOnce has stored lately.
CREATE TABLE fingerprints (id INTEGER PRIMARY KEY, arrived INTEGER NOT NULL);

-- generation counts flushes, so that a reader can tell which of the pushes in memory its snapshot holds.
CREATE TABLE progress (generation INTEGER NOT NULL);
INSERT INTO progress VALUES (0);

-- A tier has no data up to and including until. After the clock was set back, it may also lack the suspended time.
CREATE TABLE cuts (tier INTEGER PRIMARY KEY, until INTEGER NOT NULL, suspended_since INTEGER NOT NULL, suspended_until INTEGER NOT NULL);
INSERT INTO cuts VALUES (0, 0, 0, 0), (1, 0, 0, 0), (2, 0, 0, 0), (3, 0, 0, 0);

-- The disk cap took slots of a tier up to this time, and a fleet's engine may lack them.
CREATE TABLE withheld (tier INTEGER PRIMARY KEY, until INTEGER NOT NULL);

-- The time that expiry goes by, how far it trails the wall clock, and for how much running time it has.
CREATE TABLE clock (id INTEGER PRIMARY KEY, believed INTEGER NOT NULL, lag_ns INTEGER NOT NULL, doubted_ns INTEGER NOT NULL);

-- The bounds of each stored day, which outlast a change of time zone.
CREATE TABLE days (until INTEGER PRIMARY KEY, since INTEGER NOT NULL);

-- A stream is one service in one environment. All of its data lies in slots that end from since to until.
CREATE TABLE streams (
	id INTEGER PRIMARY KEY, service TEXT NOT NULL, environment TEXT NOT NULL, since INTEGER, until INTEGER,
	example_bytes INTEGER NOT NULL DEFAULT 0,
	UNIQUE (service, environment)
);
INSERT INTO streams (id, service, environment) VALUES (0, '(other)', '(other)');

-- The id packs tier, slot, stream, kind and a range of name hashes.
CREATE TABLE blocks (id INTEGER PRIMARY KEY, data BLOB NOT NULL);
-- A second list of the blocks, by which a reader notices one that damage has hidden.
CREATE INDEX block_list ON blocks (id);

-- The slots and streams that a fleet's engine has yet to confirm, by the upper part of their blocks' ids.
CREATE TABLE unsent (id INTEGER PRIMARY KEY, revision INTEGER NOT NULL);

-- The stretches of time in which a version reported.
CREATE TABLE versions (
	stream INTEGER NOT NULL, version TEXT NOT NULL, sampling INTEGER NOT NULL, browser INTEGER NOT NULL,
	since INTEGER NOT NULL, until INTEGER NOT NULL,
	PRIMARY KEY (stream, version, sampling, browser, until)
) WITHOUT ROWID;

CREATE TABLE senders (
	id BLOB PRIMARY KEY, service TEXT NOT NULL, environment TEXT NOT NULL, version TEXT NOT NULL, host TEXT NOT NULL,
	first_ns INTEGER NOT NULL, last_ns INTEGER NOT NULL, skew_ns INTEGER NOT NULL, goodbye INTEGER NOT NULL, sequences BLOB NOT NULL
) WITHOUT ROWID;
CREATE INDEX senders_by_time ON senders (last_ns);

CREATE TABLE examples (
	id INTEGER PRIMARY KEY, stream INTEGER NOT NULL, route TEXT NOT NULL, reason INTEGER NOT NULL, minute INTEGER NOT NULL,
	filed INTEGER NOT NULL, duration_ns INTEGER NOT NULL, version TEXT NOT NULL, host TEXT NOT NULL, trace TEXT NOT NULL,
	size INTEGER NOT NULL, data BLOB NOT NULL,
	UNIQUE (stream, route, minute, reason)
);
CREATE INDEX examples_by_age ON examples (stream, minute, size);
CREATE INDEX examples_by_reason ON examples (stream, reason, minute, filed, duration_ns);
CREATE INDEX examples_by_trace ON examples (trace) WHERE trace != '';
CREATE TRIGGER example_added AFTER INSERT ON examples BEGIN
	UPDATE streams SET example_bytes = example_bytes + new.size WHERE id = new.stream;
END;
CREATE TRIGGER example_changed AFTER UPDATE ON examples BEGIN
	UPDATE streams SET example_bytes = example_bytes + new.size - old.size WHERE id = new.stream;
END;
CREATE TRIGGER example_removed AFTER DELETE ON examples BEGIN
	UPDATE streams SET example_bytes = example_bytes - old.size WHERE id = old.stream;
END;

-- When the collector itself ran.
CREATE TABLE uptime (since INTEGER PRIMARY KEY, until INTEGER NOT NULL);

CREATE TABLE state (bucket TEXT NOT NULL, key TEXT NOT NULL, value BLOB NOT NULL, PRIMARY KEY (bucket, key));
