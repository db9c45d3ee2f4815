// Package browser tests the portal and the example page in Chromium.
//
// The tests skip without chromium on PATH, and the accessibility test without
// the path of axe.min.js in BERTH_AXE_JS; with CI set they fail instead.
// BERTH_SCREENSHOTS names a folder for a picture of every page.
package browser
