import FerryHome
import FerryKit
import NearbyPlatform

/// The entry point of the `ferry` executable. It prepares the process, parses the command line and runs the
/// command under a `Lifetime`. Every error that a command throws becomes a message and an exit status here.
@main
enum Ferry {
  static func main() async {
    ThisProcess.reserveStandardDescriptors()
    ThisProcess.raiseDescriptorLimit()
    ThisProcess.shareHeaps()
    ThisProcess.silenceDispatchLog()
    let invocation = Invocation(ThisProcess.arguments)
    if invocation.command?.isBriefAndDials == true { TLSContext.warmUp() }
    let screen = Screen(environment: ThisProcess.environment)
    let lifetime = Lifetime(
      screen: screen, isService: invocation.command?.isService(invocation) == true)
    let console = Console(invocation, screen: screen) { lifetime.stop(.writeFailure($0)) }
    await lifetime.run {
      do {
        try lifetime.watchSignals()
        return try await perform(Context(invocation: invocation, console: console))
      } catch let error as SystemError where error.isClosedPipe {
        lifetime.stop(.writeFailure(error))
        return .failed
      } catch {
        let failure: FerryError =
          (error as? ConfigurationError).map { FerryError(.usage, $0.description) } ?? FerryError(error)
        if failure.status != .interrupted { console.report(.failed(nil, reason: failure.message)) }
        return failure.status
      }
    }
  }

  private static func perform(_ context: Context) async throws -> ExitStatus {
    let invocation: Invocation = context.invocation
    if invocation.has(.help), invocation.command != nil || invocation.problem == nil {
      context.printHelp(for: invocation.command)
    } else if invocation.has(.version) {
      context.console.result(
        "ferry \(ReferenceText.version)", json: ["event": "version", "version": ReferenceText.version])
    } else if let problem = invocation.problem {
      throw problem
    } else if let command = invocation.command {
      return try await command.run(context)
    } else {
      await context.printWelcome()
    }
    return .done
  }
}
