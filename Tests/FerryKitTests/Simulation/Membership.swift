import FerryHome
import Nearby
import NearbyResources

@testable import FerryKit

/// A simulated connection. Notes keep their order in each direction, but offers and notes overtake each other.
final class Link {
  let sender: Run
  let receiver: Run
  private(set) var isCut = false
  let offerLane = Lane()
  private let lanes = (out: Lane(), back: Lane())

  init(from sender: Run, to receiver: Run) {
    self.sender = sender
    self.receiver = receiver
    sender.world.note("  connected to \(receiver.machine.device.name)")
    for run in [sender, receiver] { run.later { self.converse(in: run) } }
  }

  var key: QueueKey { QueueKey(device: receiver.machine.id) }

  func flow(of run: Run) -> Flow {
    run === sender
      ? Flow(device: receiver.machine.id, direction: .outgoing)
      : Flow(device: sender.machine.id, direction: .incoming)
  }

  func say(_ note: SteeringNote, from run: Run) {
    let hearer = run === sender ? receiver : sender
    (run === sender ? lanes.out : lanes.back).add(in: hearer) { [self] in
      guard !isCut else { return }
      converse(in: hearer)
      let id = note.item.map { hearer.table.id(of: $0, in: flow(of: hearer)) }
      hearer.world.note(
        "  \(hearer.machine.device.name) hears \(note.kind) of \(id?.description ?? "all") v\(note.version)")
      hearer.update { $0.receiveNote(note, in: flow(of: hearer)) }
    }
  }

  func makeOffers() {
    guard !isCut else { return }
    sender.update { table in
      for (number, records) in table.takeOffers(from: key) {
        sender.world.offers.append(Offer(number, of: records, on: self))
      }
    }
  }

  /// What is in flight is lost, and each side finds that out in its own time.
  func cut(if condition: Bool = true) {
    guard condition, !exchange(&isCut, with: true) else { return }
    sender.world.note("  the link is cut")
    for offer in sender.world.offers where offer.link === self { offer.answer(count: .max, with: nil) }
    receiver.later { self.hangUp(in: self.receiver) }
    sender.later { [self] in
      hangUp(in: sender)
      for offer in sender.world.offers where offer.link === self { offer.outgoing.finish(after: .lost) }
      receiver.machine.link = nil
      sender.dial(receiver.machine)
    }
  }

  private func converse(in run: Run) {
    guard !isCut, !run.conversations.contains(where: { $0 === self }) else { return }
    run.conversations.append(self)
    run.update { table in
      table.work.tasks += table.initialNotes(in: flow(of: run)).map { .sendNote($0, flow(of: run)) }
    }
  }

  private func hangUp(in run: Run) {
    run.conversations.removeAll { $0 === self }
    run.update { $0.disconnect(flow(of: run)) }
  }
}

extension NearbyError {
  static let lost = NearbyError(.connectionLost, "the link was cut")
  static let putOff = NearbyError(.interrupted, "it was put off")
  static let cancelled = NearbyError(.cancelled, "it was cancelled")
  static let changed = NearbyError(.sourceChanged, "it changed")
  static let declined = NearbyError(.declined, "no")
  static let full = NearbyError(.noSpace, "the inbox is full")
}
