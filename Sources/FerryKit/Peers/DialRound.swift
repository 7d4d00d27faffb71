import FerryHome
import Nearby
import NearbyPlatform

/// One round of dialling a device at all its known addresses. `Connections` runs a round for each retry.
///
/// When the device's reachability changes during the round, another dial starts beside the running dials, so
/// a dial that hangs delays nothing. The first connection wins, and later connections are closed.
struct DialRound: Sendable {
  /// The result of one child task of the round.
  private enum Step {
    case reachabilityChanged
    case connected(any DeviceConnection)
    case failed(any Error)
  }

  /// How long a round runs before it starts discovery. On a LAN a remembered address answers sooner, and
  /// discovery then never starts.
  private static let discoveryDelay: Duration = .milliseconds(50)

  private let destination: Destination
  private let purpose: Purpose
  private let directory: PeerDirectory
  private let report: @Sendable (Event) -> Void

  init(
    to destination: Destination, for purpose: Purpose, directory: PeerDirectory,
    report: @escaping @Sendable (Event) -> Void
  ) {
    self.destination = destination
    self.purpose = purpose
    self.directory = directory
    self.report = report
  }

  /// Returns the first connection that succeeds. Throws a dial's error if a retry cannot help, as after a
  /// decline, and otherwise throws `DialFailure` once every dial has failed.
  @Sendable func run() async throws -> any DeviceConnection {
    let transport: any Transport = try directory.transport(for: destination.device.id.kind)
    var known: PeerDirectory.Reachability = directory.reachability(of: destination)
    var outcome: Result<any DeviceConnection, any Error>?
    var cause: NearbyError?
    await withTaskGroup(of: Step?.self) { group in
      var running: Int = 0
      // This first step starts the first dial.
      group.addTask { .reachabilityChanged }
      group.addTask {
        if (try? await Task.sleep(for: Self.discoveryDelay)) != nil { directory.startFinding(destination) }
        return nil
      }
      for await case let step? in group {
        switch step {
        case .reachabilityChanged where !group.isCancelled:
          known = directory.reachability(of: destination)
          group.addTask { [known] in
            let change: Void? = try? await directory.wait { directory.reachability(of: destination) != known }
            return change == nil ? nil : .reachabilityChanged
          }
          let addresses: [String] = known.addresses + (purpose == .transfer ? known.distant : [])
          guard !addresses.isEmpty, running < KitLimits.concurrentDials else { break }
          running += 1
          group.addTask { await dial(addresses, by: transport) }
        case .connected(let connection):
          if outcome == nil { outcome = .success(connection) } else { connection.close() }
        case .failed(let error) where !group.isCancelled:
          running -= 1
          report(.detail("\(destination.label): \(error)"))
          if FailureKind(error).isTransient {
            cause = error as? NearbyError
          } else {
            outcome = .failure(error)
          }
        default:
          break
        }
        if running == 0 || outcome != nil { group.cancelAll() }
      }
    }
    if let outcome { return try outcome.get() }
    throw DialFailure(of: destination, despite: known, cause: cause)
  }

  private func dial(_ addresses: [String], by transport: any Transport) async -> Step {
    do {
      return .connected(
        try await transport.connect(to: addresses, expecting: destination.device.id, for: purpose))
    } catch {
      return .failed(error)
    }
  }
}
