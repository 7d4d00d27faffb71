import Glibc

/// The terminal from which the `ferry` command reads a person's answers and key presses.
///
/// After `enterCbreakMode`, `restore` must be called before the process exits or is suspended.
package struct Keyboard: Sendable {
  /// The terminal mode that `restore` reinstates, or nil if the mode is unchanged. It is static because
  /// signal handling and every exit path must be able to restore the mode.
  private static let original = Locked<(terminal: Descriptor, mode: termios)?>(nil)

  package let input: Input

  /// Uses standard input if it is a terminal, or the controlling terminal if standard input is a pipe or
  /// file. Returns nil if there is no terminal, or if standard input is a device such as `/dev/null`, which
  /// means that no person is present.
  package init?() {
    guard let standard = try? Input.standard() else { return nil }
    if standard.isTerminal {
      input = standard
    } else if !standard.isDevice, let terminal = try? Input.file(at: "/dev/tty") {
      input = terminal
    } else {
      return nil
    }
  }

  /// Whether this process is the terminal's foreground job. The kernel suspends a background job that reads
  /// the terminal or changes its mode.
  package var isForeground: Bool { input.descriptor.withNumber(isForegroundJob) }

  /// Discards unread input, so that keys typed before a question was shown cannot answer the question.
  package func discardTypedAhead() {
    if isForeground { _ = input.descriptor.withNumber { tcflush($0, TCIFLUSH) } }
  }

  /// Makes the terminal deliver each key immediately and without echo, until `restore` is called. Ctrl-C and
  /// Ctrl-Z still send their signals.
  package func enterCbreakMode() {
    Self.original.withLock { original in
      var mode = termios()
      guard original == nil, isForeground, input.descriptor.withNumber({ tcgetattr($0, &mode) }) == 0 else {
        return
      }
      original = (input.descriptor, mode)
      mode.c_lflag &= ~tcflag_t(ICANON | ECHO)
      withUnsafeMutableBytes(of: &mode.c_cc) { controls in
        controls[Int(VMIN)] = 1
        controls[Int(VTIME)] = 0
      }
      _ = input.descriptor.withNumber { tcsetattr($0, TCSANOW, &mode) }
    }
  }

  /// Restores the terminal mode that `enterCbreakMode` replaced, if any.
  package static func restore() {
    original.withLock { original in
      guard var saved = original.take() else { return }
      _ = saved.terminal.withNumber { isForegroundJob(on: $0) ? tcsetattr($0, TCSANOW, &saved.mode) : 0 }
    }
  }
}
