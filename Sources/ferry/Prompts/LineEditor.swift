import NearbyPlatform

/// The text and the cursor of a line that the user is typing. `Dialog` and `PeerList` pass keys to it and
/// draw it, and it does no I/O.
struct LineEditor {
  private var beforeCursor: String = ""
  private var afterCursor: String = ""

  var text: String { beforeCursor + afterCursor }

  mutating func apply(_ key: Key) {
    switch key {
    case .character(let scalar):
      if beforeCursor.unicodeScalars.count + afterCursor.unicodeScalars.count < DisplayLimits.lineLength {
        beforeCursor.unicodeScalars.append(scalar)
      }
    case .backspace: _ = beforeCursor.popLast()
    case .delete: afterCursor = String(afterCursor.dropFirst())
    case .left: afterCursor = (beforeCursor.popLast().map(String.init) ?? "") + afterCursor
    case .right:
      beforeCursor += afterCursor.prefix(1)
      afterCursor = String(afterCursor.dropFirst())
    case .home:
      afterCursor = text
      beforeCursor = ""
    case .end:
      beforeCursor = text
      afterCursor = ""
    case .eraseLine, .escape: beforeCursor = ""
    case .eraseWord:
      while beforeCursor.last == " " { beforeCursor.removeLast() }
      while let last = beforeCursor.last, last != " " { beforeCursor.removeLast() }
    case .enter, .up, .down, .endOfInput: break
    }
  }

  /// Returns the prompt and the text in at most `width` columns, with the cursor's column. Long text is
  /// scrolled so that the cursor stays visible.
  func line(after prompt: String, width: Int, theme: Theme) -> (text: String, cursor: Int) {
    let lead: String = prompt.clipped(to: max(0, width - 4), mark: theme.ellipsis)
    let left: String = printable(beforeCursor).trailing(columns: width - lead.columns)
    let cursor: Int = lead.columns + left.columns
    return (theme.paint(lead, .bold) + left + printable(afterCursor).leading(columns: width - cursor), cursor)
  }
}
