import FerryHome
import NearbyPlatform

/// The entry point of `ferry-desktop`, which parses the arguments and runs the `Application`. `main` is not
/// `async`, because GLib's main loop must own the main thread.
@main
enum FerryDesktop {
  @MainActor static func main() {
    ThisProcess.reserveStandardDescriptors()
    ThisProcess.silenceDispatchLog()
    do {
      let options = try Options(ThisProcess.arguments)
      guard options.isHelp else { ThisProcess.exit(Application(options).run()) }
      try? StandardStream.output.write(Options.usage)
    } catch {
      try? StandardStream.error.write("ferry-desktop: \(error)\n")
      ThisProcess.exit(error.status.rawValue)
    }
  }
}
