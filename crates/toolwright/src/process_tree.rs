//! Which process started which, where there is a `/proc` to tell. Elsewhere nothing is found.

/// The id of a process's parent.
pub fn parent_of(process: u32) -> Option<u32> {
    parent_in(&std::fs::read(format!("/proc/{process}/stat")).ok()?)
}

/// The ids of all the processes below one, including those that have left its process group.
pub(crate) fn descendants_of(root: u32) -> Vec<u32> {
    let mut children = std::collections::HashMap::<u32, Vec<u32>>::new();
    for entry in std::fs::read_dir("/proc").into_iter().flatten().flatten() {
        if let Ok(process) = entry.file_name().to_string_lossy().parse()
            && let Some(parent) = parent_of(process)
        {
            children.entry(parent).or_default().push(process);
        }
    }
    let mut descendants = Vec::new();
    let mut unvisited = vec![root];
    while let Some(process) = unvisited.pop() {
        let found = children.remove(&process).unwrap_or_default();
        descendants.extend(&found);
        unvisited.extend(found);
    }
    descendants
}

/// Reads `ID (NAME) STATE PARENT …`, where the name may hold any bytes, brackets and spaces among them.
fn parent_in(status: &[u8]) -> Option<u32> {
    let status = String::from_utf8_lossy(status);
    let (_, fields) = status.rsplit_once(") ")?;
    fields.split(' ').nth(1)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_pass_for_the_fields_after_it() {
        assert_eq!(parent_in(b"12 (a) S 7 \xff) R 34 12 12"), Some(34));
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn this_process_is_below_its_parent() {
        let parent = std::os::unix::process::parent_id();
        assert_eq!(parent_of(std::process::id()), Some(parent));
        assert!(descendants_of(parent).contains(&std::process::id()));
    }
}
