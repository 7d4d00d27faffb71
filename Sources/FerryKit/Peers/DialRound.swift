import FerryHome
import Nearby
import NearbyPlatform

/// Dials every address known for a device. One that hangs holds up no other: news starts another dial beside it.
struct DialRound: Sendable {
  private enum Step {
    case news
    case connected(any DeviceConnection)
    case failed(any Error)
  }

  /// Remembered addresses answer well within this on a LAN, and then discovery need not start at all.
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

  /// Throws the device's refusal, or else `Absence` once every dial has failed.
  @Sendable func run() async throws -> any DeviceConnection {
    let transport: any Transport = try directory.transport(for: destination.device.id.kind)
    var known: PeerDirectory.Reachability = directory.reachability(of: destination)
    var outcome: Result<any DeviceConnection, any Error>?
    var cause: NearbyError?
    await withTaskGroup(of: Step?.self) { group in
      var running: Int = 0
      group.addTask { .news }
      group.addTask {
        if (try? await Task.sleep(for: Self.discoveryDelay)) != nil { directory.seek(destination) }
        return nil
      }
      for await case let step? in group {
        switch step {
        case .news where !group.isCancelled:
          known = directory.reachability(of: destination)
          group.addTask { [known] in
            (try? await directory.wait { directory.reachability(of: destination) != known }).map { .news }
          }
          guard !known.addresses.isEmpty, running < KitLimits.concurrentDials else { break }
          running += 1
          group.addTask { [known] in await dial(known.addresses, by: transport) }
        case .connected(let connection):
          if outcome == nil { outcome = .success(connection) } else { connection.close() }
        case .failed(let error) where !group.isCancelled:
          running -= 1
          report(.detail("\(destination.label): \(error)"))
          if Setback(error).isPassing { cause = error as? NearbyError } else { outcome = .failure(error) }
        default:
          break
        }
        if running == 0 || outcome != nil { group.cancelAll() }
      }
    }
    if let outcome { return try outcome.get() }
    throw Absence(of: destination, despite: known, cause: cause)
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
