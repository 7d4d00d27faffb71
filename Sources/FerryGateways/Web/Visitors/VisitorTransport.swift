import FerryHome
import FerryKit
import Nearby
import NearbyPlatform
import NearbyResources

/// Finds and reaches the browsers that have the page open, whichever command of this home serves it.
package final class VisitorTransport: VisitorConfirmer {
  /// Returns if the user says that their page shows this visitor's code, and otherwise throws.
  package typealias Question = @Sendable (_ visitor: Device) async throws -> Void

  package let kind: DeviceID.Kind = .anonymous
  private let home: Home
  private let question: Question?
  private let present = Watched<[DeviceID: ReachableVisitor]>([:])

  /// `question` is nil in a command that sends to no visitor by name.
  package init(_ home: Home, question: Question? = nil) {
    self.home = home
    self.question = question
  }

  package func confirm(_ visitor: Device, isNamedByCode: Bool) async throws -> Bool {
    guard let question else { return false }
    let page = PageClient(home)
    if !isNamedByCode {
      if await page.isConfirmed(visitor.id) { return true }
      try await question(visitor)
    }
    await page.noteConfirmed(visitor.id)
    return true
  }

  package func prepare() {}

  /// The page asks for the name whenever it is loaded.
  package func rename(to name: String) {}

  package func discover(_ found: @escaping @Sendable (Sighting) -> Void) async throws {
    try await PageClient(home).watchVisitors { [present] visitor, isPresent in
      present.update { $0[visitor.sighting.device.id] = isPresent ? visitor : nil }
      found(
        Sighting(device: visitor.sighting.device, addresses: visitor.sighting.addresses, isNearby: isPresent))
    }
  }

  /// An address does not tell one browser from another, so only the ID counts.
  package func connect(to addresses: [String], expecting id: DeviceID?, for purpose: Purpose) throws
    -> any DeviceConnection
  {
    guard let id, let visitor = present.value[id] else {
      throw NearbyError(.unreachable, "that browser does not have the page open.")
    }
    return VisitorConnection(visitor: visitor, home: home, present: present)
  }
}

/// The way to one visitor, for as long as it stays.
private struct VisitorConnection: DeviceConnection {
  let visitor: ReachableVisitor
  let home: Home
  let present: Watched<[DeviceID: ReachableVisitor]>

  var device: Device { visitor.sighting.device }
  var address: String? { visitor.sighting.addresses.first }

  func send(
    _ items: [Resource], options: SendOptions, as attempt: Attempt,
    report: @escaping @Sendable ([ItemResult]) -> Void
  ) async throws {
    for item in items {
      guard let transfer = attempt.transfer(for: item.id) else { continue }
      try await attempt.unlessAllWithdrawn {
        let send = try VisitorSend(item, as: transfer, home: home)
        report([(item.id, .success(try await send.run(to: visitor, limit: options.limit)))])
      }
    }
  }

  func waitUntilOver() async { try? await present.wait { $0[device.id] == nil } }

  func close() {}
}
