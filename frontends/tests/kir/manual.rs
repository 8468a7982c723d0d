//! The examples in the manual compile, and what it says of their errors and dumps is true.

use trilby_frontends::kir;

use crate::dump;

/// The language and the text of each fenced block.
fn blocks(page: &str) -> Vec<(String, String)> {
    let text = std::fs::read_to_string(format!("../docs/{page}")).unwrap();
    let fenced = text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    fenced.map(|(language, code)| (language.into(), code.into())).collect()
}

#[test]
fn examples() {
    for page in ["language.md", "dumps.md"] {
        let blocks = blocks(page);
        assert!(blocks.iter().any(|(language, _)| language == "rust"));
        for (index, (_, code)) in blocks.iter().enumerate().filter(|(_, block)| block.0 == "rust") {
            match blocks.get(index + 1).map(|(language, shown)| (language.as_str(), shown)) {
                Some(("text errors", shown)) => {
                    let errors = kir::parse("blur.kir", code, &[]).unwrap_err();
                    assert_eq!(kir::render("blur.kir", code, &errors), *shown);
                }
                Some(("rust dump", shown)) => assert_eq!(dump(code), *shown),
                _ => _ = dump(code),
            }
        }
    }
}
