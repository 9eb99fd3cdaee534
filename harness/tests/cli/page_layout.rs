//! Checks a report's layout in a real browser.

use std::path::Path;

use crate::browser::ask;

/// Whether `page` fits a phone, and fits A4 paper with every table and figure whole.
pub fn assert_fits_phone_and_paper(page: &Path) {
    let overflow = "page.documentElement.scrollWidth - page.documentElement.clientWidth";
    let unfolded = format!(
        "page.querySelectorAll('details').forEach((it) => (it.open = true)); return {{ overflow: {overflow} }};"
    );
    assert_eq!(ask(page, 360, &unfolded)["overflow"], 0);

    // 688 pixels are A4's width within the page's margins.
    let folder = tempfile::tempdir().expect("a writable folder");
    let printed = std::fs::read_to_string(page).expect("the page").replace("@media print", "@media all");
    std::fs::write(folder.path().join("printed.html"), printed).expect("a writable folder");
    let script = format!(
        "const all = [...page.querySelectorAll('td, th, .figure svg, .answer')].filter((it) => !it.closest('[hidden]'));
        const isLost = (it) => !it.checkVisibility() || it.getBoundingClientRect().right > page.documentElement.clientWidth + 0.5;
        return {{ overflow: {overflow}, seen: all.length > 20, lost: all.filter(isLost).slice(0, 5).map((it) => it.textContent) }};"
    );
    assert_eq!(
        ask(&folder.path().join("printed.html"), 688, &script),
        serde_json::json!({"overflow": 0, "seen": true, "lost": []})
    );
}
