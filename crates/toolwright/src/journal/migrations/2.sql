-- A copy of the tenant in the body, so that listing one tenant's calls reads no other's. The records of format 2 also
-- have more fields and longer open keys, which are in src/stored/.
ALTER TABLE toolwright_calls ADD COLUMN tenant TEXT;
CREATE INDEX toolwright_calls_by_tenant ON toolwright_calls (tenant, state, created_at, id) WHERE tenant IS NOT NULL;

-- A copy of the request key in the body, by which a gateway finds the request that it is sent again.
ALTER TABLE toolwright_calls ADD COLUMN request_key TEXT;
CREATE INDEX toolwright_calls_by_request ON toolwright_calls (request_key) WHERE request_key IS NOT NULL;
