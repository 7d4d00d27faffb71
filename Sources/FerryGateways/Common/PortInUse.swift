import FerryHome
import FerryKit
import NearbyPlatform

/// Runs `listen`. If another program has the port, throws an error that advises the user to choose another
/// with the command-line flag `option`.
func explainingPort(_ port: UInt16, option: String, _ listen: () async throws -> UInt16) async throws
  -> UInt16
{
  do {
    return try await listen()
  } catch {
    guard (error as? SystemError)?.isPortTaken == true else { throw error }
    throw FerryError(portInUse: port, option: option)
  }
}

extension FerryError {
  init(portInUse port: UInt16, option: String) {
    self.init(
      .failed, "port \(port) is in use. Stop the program that has it, or choose another with \(option).")
  }
}
