import FerryHome

/// The tooltip and the icon name of a button in a row.
typealias RowButton = (label: String, icon: String)

/// These methods fill in the widgets of `row.ui`, the layout that `JobRow` and `HistoryRow` share.
extension Layout {
  func showRow(icon: String, title: String, detail: String) {
    self["icon"].set("icon-name", icon)
    self["title"].set("label", title)
    self["detail"].set("label", detail)
  }

  /// Sets the row's two buttons, and hides a button that is nil. `subject` names the row for screen readers.
  func showButtons(_ first: RowButton?, _ second: RowButton?, for subject: String) {
    for (button, appearance) in [(self["first"], first), (self["second"], second)] {
      button.show(if: appearance != nil)
      guard let appearance else { continue }
      // The icon is set only if it changes, because setting it loses a click that is in progress.
      if button.text("icon-name") != appearance.icon {
        button.set("icon-name", appearance.icon)
        button.set("tooltip-text", appearance.label)
      }
      button.setAccessibleLabel("\(appearance.label): \(subject)")
    }
  }
}

extension TransferStatus.Direction {
  var icon: String { self == .outgoing ? "document-send-symbolic" : "folder-download-symbolic" }
}
