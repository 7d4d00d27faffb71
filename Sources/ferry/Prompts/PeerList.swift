import FerryHome
import FerryKit

/// What the picker shows: the devices nearby, one of them selected, and what has been typed.
struct PeerList {
  enum Choice: Equatable {
    case device(Sighting)
    /// Something that is not in the list, such as an address.
    case typed(String)
  }

  let prompt: String
  /// Rows are only ever added, so a number or a selection never comes to mean another device.
  private(set) var rows: [Sighting] = []
  private var selected: Int = 0
  private var editor = LineEditor()

  init(prompt: String) { self.prompt = prompt }

  mutating func update(to nearby: [Sighting]) {
    for index in rows.indices { rows[index].isNearby = false }
    for sighting in nearby {
      if let index = rows.firstIndex(where: { $0.device.id == sighting.device.id }) {
        rows[index] = sighting
      } else if rows.count < DisplayLimits.pickerRows {
        rows.append(sighting)
      }
    }
  }

  /// Returns the choice once there is one.
  mutating func apply(_ key: Key) -> Choice? {
    switch key {
    case .up, .down:
      editor = LineEditor()
      selected = max(0, min(rows.count - 1, selected + (key == .up ? -1 : 1)))
    case .enter:
      if let index = highlighted { return .device(rows[index]) }
      if !typed.isEmpty, Int(typed) == nil { return .typed(typed) }
      editor = LineEditor()
    default: editor.apply(key)
    }
    return nil
  }

  func lines(size: Screen.Size, theme: Theme) -> (lines: [String], cursor: Int) {
    let head: (text: String, cursor: Int) = editor.line(after: prompt, width: size.width, theme: theme)
    let hint: String =
      rows.isEmpty ? "Looking for devices. Or type an address." : "Arrows or a number, then Enter."
    let room: Int = max(1, size.rows - 3)
    let first: Int = max(0, (highlighted ?? 0) - room + 1)
    let shown: [String] = descriptions.enumerated().dropFirst(first).prefix(room).map { index, text in
      let line: String = ((index == highlighted ? "> " : "  ") + text).clipped(
        to: size.width, mark: theme.ellipsis)
      return theme.paint(line, index == highlighted ? .cyan : nil)
    }
    return (
      [head.text] + shown + [theme.paint(hint.clipped(to: size.width, mark: theme.ellipsis), .faint)],
      head.cursor
    )
  }

  var descriptions: [String] {
    table(
      rows.enumerated().map { index, row in
        let place: String = row.isNearby ? row.addresses.first ?? "" : "gone"
        return [
          "\(index + 1)", row.device.label, (row.device.id.kind == .localsend ? "LocalSend, " : "") + place,
        ]
      })
  }

  private var typed: String { trimmed(editor.text) }

  /// What Enter would take. A name that two devices share selects neither.
  private var highlighted: Int? {
    if typed.isEmpty { return rows.isEmpty ? nil : selected }
    if let number = Int(typed) { return number >= 1 && number <= rows.count ? number - 1 : nil }
    let named: [Int] = rows.indices.filter { rows[$0].device.name.lowercased().hasPrefix(typed.lowercased()) }
    // A stranger must not catch an address that is being typed by taking it as its name.
    return named.count == 1 && !typed.contains(where: ".:@".contains) ? named[0] : nil
  }
}
