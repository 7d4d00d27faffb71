import FerryHome
import FerryKit
import NearbyPlatform

extension Dialog {
  /// Lets the user choose from `nearby` while it changes. Escape and Ctrl-D count as an interruption.
  func pick(_ prompt: String, from nearby: AsyncStream<[Sighting]>) async throws -> PeerList.Choice {
    let picker = Picker(dialog: self, prompt: prompt)
    return try await hold {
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

/// Keeps the screen in step with a list that both discovery and the keyboard change.
private final class Picker: Sendable {
  private let dialog: Dialog
  private let list: Locked<PeerList>

  init(dialog: Dialog, prompt: String) {
    self.dialog = dialog
    list = Locked(PeerList(prompt: prompt))
    if !dialog.isLive { dialog.screen.write(prompt + "Type a number or an address.\n") }
  }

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
