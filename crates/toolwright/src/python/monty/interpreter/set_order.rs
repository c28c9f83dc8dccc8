//! The order in which CPython gives a set of ints, for a set that leaves the script. Inside it, `library/sets.py` does
//! the same.

use monty_types::MontyObject;

/// As in `sets.py`, so that a set and a list made of it agree.
const MAX_LAID_OUT: usize = 2_000;

/// Takes the items in the order in which they were added. Any set but one of ints keeps that order.
pub(super) fn arrange(items: Vec<MontyObject>) -> Vec<MontyObject> {
    let as_int = |item: &MontyObject| if let MontyObject::Int(integer) = item { Some(*integer) } else { None };
    match items.iter().map(as_int).collect() {
        Some(integers) => in_table_order(integers).into_iter().map(MontyObject::Int).collect(),
        None => items,
    }
}

fn in_table_order(mut integers: Vec<i64>) -> Vec<i64> {
    let mut size = 8;
    while is_crowded(integers.len(), size) {
        size = grown((size * 3 + 1) / 5);
    }
    if integers.iter().all(|integer| (0..size as i64).contains(integer)) {
        integers.sort_unstable();
        return integers;
    }
    if integers.len() > MAX_LAID_OUT {
        return integers;
    }
    let mut table = vec![None; 8];
    for (used, integer) in (1..).zip(integers) {
        place(&mut table, integer);
        if is_crowded(used, table.len()) {
            for moved in std::mem::replace(&mut table, vec![None; grown(used)]).into_iter().flatten() {
                place(&mut table, moved);
            }
        }
    }
    table.into_iter().flatten().collect()
}

fn is_crowded(used: usize, size: usize) -> bool {
    used * 5 >= (size - 1) * 3
}

fn grown(used: usize) -> usize {
    (used * if used > 50_000 { 2 } else { 4 } + 1).next_power_of_two()
}

/// Open addressing: a run of ten slots, then a jump that takes in more bits of the hash.
fn place(table: &mut [Option<i64>], integer: i64) {
    let size = table.len() as u64;
    let hash = integer % ((1 << 61) - 1);
    let mut code = if hash == -1 { -2 } else { hash }.cast_unsigned();
    let mut start = code % size;
    loop {
        let run = if start + 9 < size { 10 } else { 1 };
        if let Some(slot) = table.iter_mut().skip(start as usize).take(run).find(|slot| slot.is_none()) {
            *slot = Some(integer);
            return;
        }
        code >>= 5;
        start = (start * 5 + 1 + code) % size;
    }
}

#[cfg(test)]
mod tests {
    use super::in_table_order;

    #[test]
    fn ints_come_as_from_cpython() {
        assert_eq!(in_table_order(vec![4, 2, 7]), [2, 4, 7]);
        assert_eq!(in_table_order(vec![10, 20, 30, 40, 50]), [40, 10, 50, 20, 30]);
        assert_eq!(in_table_order(vec![-1, 8, 0]), [8, 0, -1]);
        assert_eq!(in_table_order(vec![i64::MIN, i64::MAX]).len(), 2);
    }
}
