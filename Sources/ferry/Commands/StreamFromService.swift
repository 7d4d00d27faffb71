import FerryHome
import FerryKit

extension Context {
  /// Performs `receive --stdout` through a running service that already holds the port, and returns the exit
  /// status. Returns nil if there is no such service, in which case this command must listen itself.
  func takeStreamFromService(of home: Home) async throws -> ExitStatus? {
    let hasOwnPort: Bool = invocation.settingFlags["port"] != nil
    guard
      let service = try await ControlClient(home).services().first(where: {
        $0.inbox != nil && (!hasOwnPort || $0.port == home.settings.port)
      })
    else { return nil }
    do {
      try await StreamHandover.take(from: service, in: home) { event in
        guard case .ready = event, !console.isJSON else {
          console.report(event)
          return
        }
        console.printMessage(
          "Waiting for the next stream that the running Ferry receives. Files still go to its inbox.")
      }
      return .done
    } catch let error as FerryError {
      console.report(.failed(nil, reason: error.message))
      return error.status
    }
  }
}
