import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.Random;
import weka.classifiers.Evaluation;
import weka.classifiers.rules.JRip;
import weka.classifiers.rules.Rule;
import weka.core.Instances;
import weka.core.converters.ConverterUtils.DataSource;

/** Fits JRip on a training and a test ARFF file. Prints accuracy, conditions and CPU seconds. */
public class JRipFit {
    private static final int WARM_UP_ROWS = 1000;

    public static void main(String[] paths) throws Exception {
        Instances train = readInstances(paths[0]), test = readInstances(paths[1]);
        Instances shuffled = new Instances(train);
        shuffled.randomize(new Random(0));
        // The first fit pays for JIT compilation.
        new JRip().buildClassifier(new Instances(shuffled, 0, Math.min(WARM_UP_ROWS, train.numInstances())));

        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        JRip model = new JRip();
        long startTime = threads.getCurrentThreadCpuTime();
        model.buildClassifier(train);
        double seconds = (threads.getCurrentThreadCpuTime() - startTime) / 1e9;

        int conditionCount = 0;
        for (Object rule : model.getRuleset().toArray()) {
            conditionCount += ((Rule) rule).size();
        }
        Evaluation evaluation = new Evaluation(train);
        evaluation.evaluateModel(model, test);
        System.out.println(evaluation.pctCorrect() / 100 + " " + conditionCount + " " + seconds);
    }

    private static Instances readInstances(String path) throws Exception {
        Instances instances = DataSource.read(path);
        instances.setClassIndex(instances.numAttributes() - 1);
        return instances;
    }
}
