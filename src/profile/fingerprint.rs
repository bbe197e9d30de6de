//! Telling shaders apart by their code.

/// A word that stands for a shader's code. Profiles store it, so it is the same on every platform
/// and in every release.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Fingerprint(pub(super) String);

impl Fingerprint {
    /// The 64-bit FNV-1a hash of `wgsl` without its comments and white space.
    pub fn of(wgsl: &str) -> Self {
        let add = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        let hash = code(wgsl.as_bytes()).into_iter().fold(0xcbf2_9ce4_8422_2325, add);
        // The letter keeps a spreadsheet from taking it for a number. It also differs from the `v`
        // that starts format 1's version of the kernels, which therefore matches no shader.
        Self(format!("s{hash:016x}"))
    }
}

/// The bytes that are neither comment nor white space. WGSL has no strings, and its block comments nest.
fn code(mut rest: &[u8]) -> Vec<u8> {
    let (mut code, mut depth) = (Vec::new(), 0);
    loop {
        rest = match rest {
            [] => return code,
            [b'/', b'/', ..] if depth == 0 => {
                &rest[rest.iter().take_while(|byte| !b"\r\n".contains(byte)).count()..]
            }
            [b'/', b'*', after @ ..] => {
                depth += 1;
                after
            }
            [b'*', b'/', after @ ..] if depth > 0 => {
                depth -= 1;
                after
            }
            [byte, after @ ..] => {
                if depth == 0 && !byte.is_ascii_whitespace() {
                    code.push(*byte);
                }
                after
            }
        };
    }
}

#[cfg(test)]
mod tests {
    use super::Fingerprint;

    #[test]
    fn the_hash_is_fnv_1a() {
        assert_eq!(Fingerprint::of("foobar").0, "s85944171f73967e8");
    }

    #[test]
    fn only_code_counts() {
        let plain = Fingerprint::of("let a = b / 2;\nlet c = a * 3;");
        let same = [
            "// Halve /* it.\r\n\tlet a=b/2; // é\r\n\r\nlet c = a * 3; //",
            "let a = b /* one /* two */ // three */ / 2; let c = a * 3;",
        ];
        for wgsl in same {
            assert_eq!(Fingerprint::of(wgsl), plain, "{wgsl}");
        }
        for wgsl in ["let a = b / 2;\nlet c = a * 4;", "let a = b / 2; // let c = a * 3;"] {
            assert_ne!(Fingerprint::of(wgsl), plain, "{wgsl}");
        }
    }
}
