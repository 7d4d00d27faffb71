import FerryHome
import FerryKit
import NearbyPlatform

extension Dialog {
  /// Lets the user choose from the changing list `nearby`, or type an address. Escape and Ctrl-D throw
  /// `CancellationError`.
  func pick(_ prompt: String, from nearby: AsyncStream<[Sighting]>) async throws -> PeerList.Choice {
    let picker = Picker(dialog: self, prompt: prompt)
    return try await withKeyboard {
      try await withThrowingTaskGroup(of: Void.self) { group in
        picker.change { _ in }
        group.addTask { for await sightings in nearby { picker.change { $0.update(to: sightings) } } }
        defer { group.cancelAll() }
        while let key = try await nextKey(), key != .escape, key != .endOfInput {
          if let choice = picker.change({ $0.apply(key) }) { return choice }
        }
        throw CancellationError()
      }
    }
  }
}

/// The `PeerList` of one call to `Dialog.pick`, together with its display. Discovery and the keyboard change
/// the list from different tasks, so it is behind a lock.
private final class Picker: Sendable {
  private let dialog: Dialog
  private let list: Locked<PeerList>

  init(dialog: Dialog, prompt: String) {
    self.dialog = dialog
    list = Locked(PeerList(prompt: prompt))
    if !dialog.isLive { dialog.screen.write(prompt + "Type a number or an address.\n") }
  }

  /// Runs `body` on the list, and then redraws it. A screen that cannot be redrawn gets only the new rows.
  func change<Outcome: Sendable>(_ body: (inout PeerList) -> Outcome) -> Outcome {
    list.withLock { list in
      let known: Int = list.rows.count
      let outcome: Outcome = body(&list)
      let screen: Screen = dialog.screen
      if dialog.isLive {
        screen.show { [list] in list.lines(size: $0, theme: screen.theme) }
      } else {
        screen.write(list.descriptions.dropFirst(known).map { $0 + "\n" }.joined())
      }
      return outcome
    }
  }
}
