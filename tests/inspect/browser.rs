//! Uses the page in headless Chromium. `TRILBY_TEST_CHROMIUM` names that, if it is not `chromium`.

use std::io::ErrorKind;
use std::process::Command;

use expect_test::expect;
use libtest_mimic::Completion;

use crate::support::Trial;

const FLAGS: [&str; 8] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--dump-dom",
];

/// Chromium does not start as root with its sandbox. A new folder shows who this is.
#[cfg(unix)]
fn is_root(own_folder: &std::path::Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    own_folder.metadata().is_ok_and(|folder| folder.uid() == 0)
}

#[cfg(not(unix))]
fn is_root(_: &std::path::Path) -> bool {
    false
}

pub(crate) fn trial(page: fn() -> String) -> Trial {
    Trial::ignorable_test("the_page_in_a_browser", move || {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("page.html");
        std::fs::write(&path, format!("{}<script>{}</script>", page(), include_str!("visit.js")))?;
        let program = std::env::var_os("TRILBY_TEST_CHROMIUM");
        let mut chromium = Command::new(program.as_deref().unwrap_or("chromium".as_ref()));
        chromium.args(FLAGS).args(is_root(folder.path()).then_some("--no-sandbox"));
        chromium.arg(format!("--user-data-dir={}", folder.path().join("profile").display()));
        let output = match chromium.arg(&path).output() {
            Err(error) if error.kind() == ErrorKind::NotFound && program.is_none() => {
                return Ok(Completion::ignored_with("Chromium is not installed"));
            }
            output => output?,
        };
        let shown = String::from_utf8(output.stdout)?;
        let report = shown.split_once("<xmp>").and_then(|(_, rest)| rest.split_once("</xmp>"));
        let (report, _) = report.ok_or_else(|| String::from_utf8_lossy(&output.stderr))?;
        expect![[r#"
            text stays text:
              sample · trilby
              // </script><script>document.title = "broken"</script> & <!-- é
              assert!(*mass < 1e9, "<b>too heavy</b>");
            scripts, and things fetched:
              2
              0
            views to click:
              rows array_view row rows part row mass array_view mass mass values
            line 20 became:
              let v8 = part_origin < 1;
              let v9 = if v8 {
              let v10 = check_index("grid", 0, part_len);
              let v11 = part_start + v10;
              let v12 = grid.get(part_index, v11);
              v12
              } else {
              let v13 = check_index("WEIGHTS", 0, part_len);
              let v14 = part_start + v13;
              let v15 = WEIGHTS.get(v14);
              v15
              };
            a line of the dump came from:
              let row = &rows[kc.y];
            the way back:
              13 part shows a sub-range of a row of grid, or the elements of WEIGHTS; each access picks one as the kernel runs
              13 this view shows a sub-range of a row of grid
              WEIGHTS is a constant table
              12 row shows a row of grid
              11 rows shows the elements of grid
              10 grid is a buffer that the kernel is given
              lines 10,11,12,13
            after Escape:
              0
            by keyboard:
              checks
              12    let row = &rows[kc.y];
              row
              rows
              let y = kc.y;
              let v1 = grid.height();
              let row_index = check_index("grid", y, v1);
            clif:
              true
            asm:
              true
            spirv:
              true
            both themes:
              rgb(21, 24, 29)
              rgb(255, 255, 255)
        "#]].assert_eq(report);
        Ok(Completion::Completed)
    })
}
