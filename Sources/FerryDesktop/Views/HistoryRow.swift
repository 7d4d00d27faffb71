import FerryHome
import NearbyPlatform

/// One row of the main window's history, which shows a transfer or a drop that has ended. A received file has
/// the buttons Open and Show in Folder, and a text has Copy.
@MainActor final class HistoryRow: Row {
  /// A history entry whose ID is its position in the list. Many new records then only change the labels of
  /// existing rows, and create no widgets.
  struct Item: Identifiable, Equatable {
    let id: Int
    let entry: HistoryEntry
  }

  private static let shownTextLength: Int = 200

  let widget: Widget
  private let layout = Layout(PackageResources.row_ui)
  private var content: HistoryRecord.Content?

  init(commands: Commands) {
    widget = layout["row"]
    layout["first"].on("clicked") { [weak self] in
      switch self?.content {
      case .path(let path)?: commands.open(path)
      case .text(let text)?: commands.copy(text)
      case nil: break
      }
    }
    layout["second"].on("clicked") { [weak self] in
      if case .path(let path)? = self?.content { commands.reveal(path) }
    }
  }

  func show(_ item: Item) {
    let record: HistoryRecord = item.entry.record
    content = record.content
    var title: String = record.name
    var icon: String = record.direction.icon
    if item.entry.count > 1 { title += " and \(item.entry.count - 1) more" }
    switch content {
    case .path?:
      let open: RowButton? = item.entry.count == 1 ? ("Open", "adw-external-link-symbolic") : nil
      layout.showButtons(open, ("Show in Folder", "folder-symbolic"), for: title)
    case .text(let text)?:
      let start = String(text.unicodeScalars.prefix(Self.shownTextLength))
      title = "“\(printable(start.split(whereSeparator: \.isWhitespace).joined(separator: " ")))”"
      icon = "chat-message-new-symbolic"
      layout.showButtons(("Copy", "edit-copy-symbolic"), nil, for: title)
    case nil:
      layout.showButtons(nil, nil, for: title)
    }
    let outcome: String
    switch record.outcome {
    case .delivered, .received: outcome = formattedSize(item.entry.bytes)
    case .cancelled:
      outcome = "Cancelled"
      icon = "action-unavailable-symbolic"
    case .declined:
      outcome = "Declined"
      icon = "action-unavailable-symbolic"
    case .failed:
      outcome = (record.detail ?? "failed").asSentence
      icon = "dialog-warning-symbolic"
    case .partial:
      outcome = record.direction == .outgoing ? record.detail ?? "" : "Arrived in part"
      icon = "dialog-warning-symbolic"
    }
    let isToday: Bool = localTime(record.time, as: "%F") == localTime(FileTime.now.seconds, as: "%F")
    let route: String = "\(record.direction.preposition.asSentence) \(record.peer.label)"
    layout.showRow(
      icon: icon, title: title,
      detail: "\(route) · \(outcome) · \(localTime(record.time, as: isToday ? "%R" : "%-d %b"))")
  }
}
