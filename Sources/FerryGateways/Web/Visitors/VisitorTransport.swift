import FerryHome
import FerryKit
import Nearby
import NearbyPlatform
import NearbyResources

/// The transport that finds visitors and sends to them. The service uses it like any other `Transport`. It
/// gets the visitors over the control socket, so it works whichever command of this home serves the page.
package final class VisitorTransport: VisitorConfirmer {
  /// Asks the user whether their page shows the visitor's code. It returns if they confirm, and otherwise
  /// throws.
  package typealias Question = @Sendable (_ visitor: Device) async throws -> Void

  package let kind: DeviceID.Kind = .anonymous
  private let home: Home
  private let question: Question?
  private let present = Watched<[DeviceID: ReachableVisitor]>([:])

  /// Creates the transport. `question` is nil in a command that never picks a visitor by its name.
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

  /// Does nothing, because the page fetches this device's name each time it is loaded.
  package func rename(to name: String) {}

  package func discover(_ found: @escaping @Sendable (Sighting) -> Void) async throws {
    try await PageClient(home).watchVisitors { [present] visitor, isPresent in
      present.update { $0[visitor.sighting.device.id] = isPresent ? visitor : nil }
      found(
        Sighting(device: visitor.sighting.device, addresses: visitor.sighting.addresses, isNearby: isPresent))
    }
  }

  /// Returns a connection to the visitor that has `id`. `addresses` is ignored, because several browsers can
  /// share an address.
  package func connect(to addresses: [String], expecting id: DeviceID?, for purpose: Purpose) throws
    -> any DeviceConnection
  {
    guard let id, let visitor = present.value[id] else {
      throw NearbyError(.unreachable, "that browser does not have the page open.")
    }
    return VisitorConnection(visitor: visitor, home: home, present: present)
  }
}

/// The `DeviceConnection` to one visitor, which sends each item with a `VisitorSend`. `VisitorTransport`
/// creates it. It holds no socket, and lasts for as long as the visitor has the page open.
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
