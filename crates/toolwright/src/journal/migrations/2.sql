-- Format 2 has the tables of format 1. Its records have more fields and longer open keys, which a release that knows
-- only format 1 would drop or miss, so the new number keeps such a release out. The fields are in src/stored/.
SELECT 1;
