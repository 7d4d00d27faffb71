import Glibc

/// The terminal at which a person can answer.
package struct Keyboard: Sendable {
  /// The mode to go back to. It belongs to the process, since a signal or any exit must restore it.
  private static let original = Locked<(terminal: Descriptor, mode: termios)?>(nil)

  package let input: Input

  /// Standard input, or the controlling terminal when standard input carries data.
  /// Input from `/dev/null` says that nobody is there.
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

  /// A background job that touched the keyboard would be stopped.
  package var isForeground: Bool { input.descriptor.withNumber(isForegroundJob) }

  /// Drops what was typed before a question was asked, so that it cannot answer it.
  package func discardTypedAhead() {
    if isForeground { _ = input.descriptor.withNumber { tcflush($0, TCIFLUSH) } }
  }

  /// Delivers each key at once and unechoed, until `restore`. Ctrl-C and Ctrl-Z still send their signals.
  package func takeKeys() {
    Self.original.withLock { original in
      var mode: termios = termios()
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

  package static func restore() {
    original.withLock { original in
      guard var saved = original.take() else { return }
      _ = saved.terminal.withNumber { isForegroundJob(on: $0) ? tcsetattr($0, TCSANOW, &saved.mode) : 0 }
    }
  }
}
