CREATE TABLE toolwright_calls (
    id         TEXT PRIMARY KEY,
    state      TEXT NOT NULL,
    version    BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    due_at     BIGINT,
    open_key   TEXT UNIQUE,
    script_id  TEXT REFERENCES toolwright_calls (id) ON DELETE CASCADE,
    body       TEXT NOT NULL
);
CREATE INDEX toolwright_calls_by_state ON toolwright_calls (state, created_at, id);
CREATE INDEX toolwright_calls_by_due_at ON toolwright_calls (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX toolwright_calls_by_script ON toolwright_calls (script_id) WHERE script_id IS NOT NULL;

CREATE TABLE toolwright_steps (
    script_id TEXT NOT NULL REFERENCES toolwright_calls (id) ON DELETE CASCADE,
    number    BIGINT NOT NULL,
    body      TEXT NOT NULL,
    PRIMARY KEY (script_id, number)
);
