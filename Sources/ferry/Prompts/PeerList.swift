import FerryHome
import FerryKit

/// The state of the device picker: the nearby devices, the selected row and the typed text. `Picker` passes
/// it keys and discovery's results, and it does no I/O.
struct PeerList {
  /// The user's answer to the device picker.
  enum Choice: Equatable {
    case device(Sighting)
    /// Typed text that selects no row, such as an address.
    case typed(String)
  }

  let prompt: String
  /// The devices seen so far. Rows are never removed or reordered, so a row's number always means the same
  /// device.
  private(set) var rows: [Sighting] = []
  private var selected: Int = 0
  private var editor = LineEditor()

  init(prompt: String) { self.prompt = prompt }

  /// Merges discovery's current list into the rows. A device that has disappeared keeps its row, and is shown
  /// as "gone".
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

  /// Handles a key. Returns the user's choice if the key completes it, and otherwise nil.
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

  /// One aligned line for each row, with its number, its device and its address.
  var descriptions: [String] {
    table(
      rows.enumerated().map { index, row in
        let place: String = row.isNearby ? row.place ?? "" : "gone"
        return [
          "\(index + 1)", row.device.label, (row.device.id.kind == .localsend ? "LocalSend, " : "") + place,
        ]
      })
  }

  private var typed: String { trimmed(editor.text) }

  /// The index of the row that Enter would choose, if any. Typed text that matches several devices' names
  /// selects none.
  private var highlighted: Int? {
    if typed.isEmpty { return rows.isEmpty ? nil : selected }
    if let number = Int(typed) { return number >= 1 && number <= rows.count ? number - 1 : nil }
    let named: [Int] = rows.indices.filter { rows[$0].device.name.lowercased().hasPrefix(typed.lowercased()) }
    // Text that may be an address selects no row, because a stranger could use that address as its name.
    return named.count == 1 && !typed.contains(where: ".:@".contains) ? named[0] : nil
  }
}
