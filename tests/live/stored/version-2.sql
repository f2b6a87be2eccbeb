-- A store of schema version 2, which every later release must open. Never change this file.
-- MOMENT is DOUBLE, in seconds, in SQLite, and TIMESTAMPTZ in PostgreSQL. AT() makes one.
CREATE TABLE gapmend (name TEXT NOT NULL PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE channels (
    channel TEXT NOT NULL PRIMARY KEY, position INTEGER NOT NULL, unit TEXT NOT NULL,
    silent BOOLEAN NOT NULL
);
CREATE TABLE measurements (
    time MOMENT NOT NULL, channel TEXT NOT NULL, measured_at MOMENT NOT NULL,
    value DOUBLE PRECISION NOT NULL, received_at MOMENT NOT NULL,
    PRIMARY KEY (time, channel, measured_at)
);
CREATE TABLE estimates (
    time MOMENT NOT NULL, channel TEXT NOT NULL, estimate DOUBLE PRECISION,
    lower DOUBLE PRECISION, upper DOUBLE PRECISION, flag TEXT NOT NULL, method TEXT NOT NULL,
    reason TEXT NOT NULL, codes TEXT DEFAULT '' NOT NULL, warning TEXT DEFAULT '' NOT NULL,
    PRIMARY KEY (time, channel)
);
CREATE TABLE findings (
    code TEXT NOT NULL, severity TEXT NOT NULL, channel TEXT NOT NULL, start MOMENT NOT NULL,
    "end" MOMENT, size DOUBLE PRECISION, message TEXT NOT NULL, acknowledged BOOLEAN NOT NULL,
    PRIMARY KEY (channel, start, code, message)
);
CREATE TABLE set_aside (
    received_at MOMENT NOT NULL, channel TEXT NOT NULL, stamp TEXT NOT NULL,
    value DOUBLE PRECISION NOT NULL, sender TEXT NOT NULL, reason TEXT NOT NULL,
    PRIMARY KEY (received_at, channel, stamp, value)
);
CREATE VIEW series AS
SELECT m.time, m.channel, m.value AS measured, NULL AS estimate, NULL AS lower, NULL AS upper,
       COALESCE(e.flag, 'measured') AS flag
FROM measurements m
LEFT JOIN estimates e ON e.time = m.time AND e.channel = m.channel AND e.flag = 'suspect'
WHERE NOT EXISTS (
    SELECT 1 FROM measurements earlier
    WHERE earlier.time = m.time AND earlier.channel = m.channel
      AND (earlier.received_at, earlier.measured_at) < (m.received_at, m.measured_at)
)
UNION ALL
SELECT e.time, e.channel, NULL, e.estimate, e.lower, e.upper, e.flag
FROM estimates e
WHERE NOT EXISTS (SELECT 1 FROM measurements m WHERE m.time = e.time AND m.channel = e.channel);

INSERT INTO gapmend VALUES
    ('version', '2'), ('id', '5f0c2d6e8a7b4c1d9e3f0a1b2c3d4e5f'), ('step', '60.0'), ('origin', '0'),
    ('closed', '28575962'), ('session', '0123456789abcdef'), ('broker', '127.0.0.1:1883'),
    ('topics', '["old/#", "sensors/#"]'), ('heartbeat', '1714557800'),
    ('device tilt', '00a1b2c3d4e5f607');
INSERT INTO channels VALUES ('a', 0, 'mm', FALSE), ('b', 1, '', FALSE);
INSERT INTO measurements VALUES
    (AT(1714557600), 'a', AT(1714557607.25), 1.0, AT(1714557608)),
    (AT(1714557600), 'b', AT(1714557631), 10.0, AT(1714557632)),
    (AT(1714557660), 'a', AT(1714557667.25), 2.0, AT(1714557668)),
    (AT(1714557660), 'b', AT(1714557691), 11.0, AT(1714557692)),
    (AT(1714557720), 'b', AT(1714557751), 12.5, AT(1714557752));
INSERT INTO set_aside VALUES (
    AT(1714557700), 'a', '2099-01-01T00:00:00Z', 9.0, 'sensors/a',
    'its time was still to come when it arrived'
);
INSERT INTO estimates VALUES (
    AT(1714557720), 'a', 2.0, 0.5, 3.5, 'provisional', 'last reading', '', '', ''
);
INSERT INTO findings VALUES
    ('jump', 'act', 'b', AT(1714557660), AT(1714557720), 1.5, 'The level jumps.', FALSE);
