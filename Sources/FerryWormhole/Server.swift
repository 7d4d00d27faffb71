import Nearby
import NearbyPlatform

/// The mailbox server or a transit relay, as something to connect to. Its errors name it and say what to do.
struct Server: Sendable {
  /// What the server is, as in "the mailbox server".
  let role: String
  /// The setting that names it.
  let setting: String
  let address: Address
  /// Which of the host's addresses may be dialled.
  var permits: @Sendable (SocketAddress) -> Bool = { _ in true }

  /// Connects to the first of the host's addresses that answers. Throws `.unreachable`.
  func connect() async throws -> Socket {
    do {
      if let socket = try await within(WormholeLimits.connectTime, dial) { return socket }
    } catch let error as SystemError {
      throw unreachable(error.reason, isSilent: !error.isConnectionRefused)
    } catch let error as HostLookupError {
      throw unreachable("its name was not found (\(error))")
    }
    throw unreachable("no answer", isSilent: true)
  }

  /// With `isSilent`, the cause may lie in this network and not in the server.
  func unreachable(_ cause: String, isSilent: Bool = false) -> NearbyError {
    let guess: String = isSilent ? " It may be down, or this network may block port \(address.port)." : ""
    return NearbyError(
      .unreachable, "cannot reach \(role) \(address): \(cause).\(guess) --\(setting) names another one.")
  }

  @Sendable private func dial() async throws -> Socket {
    let found: [SocketAddress] = try await detachingOnCancel { [address] in
      try lookUp(host: address.host, port: address.port)
    }
    return try await withThrowingTaskGroup(of: Socket.self) { group in
      for (position, candidate) in found.filter(permits).prefix(WormholeLimits.serverAddresses).enumerated() {
        group.addTask {
          if position > 0 { try await Task.sleep(for: WormholeLimits.addressStagger * position) }
          return try await Socket.connected(to: candidate)
        }
      }
      defer { group.cancelAll() }
      var failure: any Error = unreachable("it is not on another machine")
      while let result = await group.nextResult() {
        switch result {
        case .success(let socket): return socket
        case .failure(let error): failure = error
        }
      }
      throw failure
    }
  }
}
