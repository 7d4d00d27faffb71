import FerryHome
import FoundationEssentials
import NearbyPlatform

/// Passes a stream from a running service, which has the port, to a `ferry receive --stdout` command. The
/// command calls `take`, and the service calls `give`.
///
/// The command confirms each piece after writing it, so the sender gets its receipt only once the whole
/// stream has been written.
package enum StreamHandover {
  /// Writes the next stream that `service` receives to standard output.
  package static func take(from service: ServiceStatus, in home: Home, report: (Event) -> Void) async throws {
    var isWhole: Bool = false
    for endpoint in try await ControlEndpoint.all(in: home)
    where endpoint.name.starts(with: "\(service.process)-".utf8) {
      try await endpoint.perform(.takeStream) { reply, line in
        switch reply {
        case .event(let event): report(event)
        case .bytes(let count):
          guard let bytes = try await line.receive(bytes: count) else { return }
          do {
            try await writeToOutput(Data(bytes))
          } catch let error as SystemError {
            throw FerryError(.failed, error.description)
          }
          try await line.send(.written)
        default: isWhole = true
        }
      }
    }
    guard isWhole else {
      throw FerryError(.failed, "the running Ferry stopped before a whole stream had come.")
    }
  }

  /// Claims the next incoming stream for the command on `line`, and forwards the stream to that command.
  static func give(
    from claims: StreamClaims, of service: ServiceStatus, on line: ControlLine<ControlRequest, ControlReply>
  )
    async throws
  {
    let reader = Watched<(unwritten: Int, isGone: Bool)>((0, false))
    let write: StreamClaims.Write = { data in
      reader.update { $0.unwritten += 1 }
      try await line.send(.bytes(count: data.count), followedBy: data)
      try await reader.wait { $0.unwritten == 0 || $0.isGone }
      guard reader.value.unwritten == 0 else {
        throw FerryError(.failed, "`ferry receive --stdout` has stopped")
      }
    }
    let transfer: TransferStatus = try await race(
      { try await claims.wait(writingTo: write) { try await line.send(.event(event: .ready(service))) } },
      {
        defer { reader.update { $0.isGone = true } }
        while case .written = try await line.receive() { reader.update { $0.unwritten -= 1 } }
        throw CancellationError()
      })
    try await line.send(each: [.event(event: .received(transfer, paths: [], text: nil)), .done(names: [])])
  }

  /// Writes `data` to standard output. Cancellation ends the wait even if the write is blocked, so that a
  /// stalled reader cannot disable Ctrl-C.
  @Sendable static func writeToOutput(_ data: Data) async throws {
    try await detachingOnCancel { try data.withUnsafeBytes { try StandardStream.output.write($0) } }
  }
}
