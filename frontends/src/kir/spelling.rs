//! Finds what a misspelt name was meant to be.

/// The fewest letters that a word needs for an added or a wrong one to be a slip. Shorter words
/// are too crowded: `sinh`, `sign` and `sinc` are no attempts at `sin`.
const DISTINCTIVE: usize = 5;

/// How far `written` is from `known`, if it is near. For variables, fields and labels, where a
/// wrong guess is plain to see.
pub(super) fn resemblance(written: &str, known: &str) -> Option<usize> {
    let tolerance = (written.len() + 1) / 3;
    (known.len().abs_diff(written.len()) <= tolerance)
        .then(|| strsim::osa_distance(&written.to_lowercase(), &known.to_lowercase()))
        .filter(|&distance| distance <= tolerance && distance < written.len())
}

/// The same, if `written` can only be a slip of the fingers. For functions, types and built-in
/// constants, where a near name is often a real one with another meaning: `acos` is not `cos`,
/// `log10` is not `log2`, and `atomic_nand` is not `atomic_and`.
pub(super) fn slip(written: &str, known: &str) -> Option<usize> {
    let (written, known) = (written.to_lowercase(), known.to_lowercase());
    if written.replace('_', "") == known.replace('_', "") {
        return Some(0);
    }
    let (written, known): (Vec<_>, Vec<_>) =
        (written.split('_').collect(), known.split('_').collect());
    let mut differing = written.iter().zip(&known).filter(|(written, known)| written != known);
    let only = differing.next().filter(|_| written.len() == known.len());
    only.filter(|(written, known)| is_slip(written, known) && differing.next().is_none()).map(|_| 1)
}

/// For one word. A prefix or a number carries meaning, so those must be right.
fn is_slip(written: &str, known: &str) -> bool {
    if known.len().abs_diff(written.len()) > 1 || strsim::osa_distance(written, known) != 1 {
        return false;
    }
    let [mut written, mut known] = [written, known].map(|word| word.chars().collect::<Vec<_>>());
    let digits = |word: &[char]| word.iter().filter(|c| c.is_numeric()).collect::<String>();
    let keeps_meaning = written.first() == known.first() && digits(&written) == digits(&known);
    let may_slip = written.len() < known.len() || known.len() >= DISTINCTIVE || {
        let mut undoubled = written.clone();
        undoubled.dedup();
        undoubled == known
    };
    written.sort_unstable();
    known.sort_unstable();
    let is_transposed = written == known;
    is_transposed || (keeps_meaning && may_slip)
}
